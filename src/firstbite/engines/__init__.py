"""The engines that run the files in sql/. Every query is written for DuckDB, in the part that Spark shares."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from firstbite.config import Settings
from firstbite.scratch import default_parent

_ARROW_TYPES = {str: pa.string(), int: pa.int32(), float: pa.float64(), date: pa.date32(), bool: pa.bool_()}


@cache
def sql_text(name: str) -> str:
    return files("firstbite.sql").joinpath(f"{name}.sql").read_text(encoding="utf-8")


def names_in(query: str) -> set[str]:
    """Returns the tables that a query reads, among other words."""
    return set(re.findall(r"\b(?:FROM|JOIN)\s+(\w+)", re.sub("--.*", "", query)))


def checksum(columns: str) -> str:
    """For a SELECT list: it changes with the group's values in these columns, and not with their order."""
    return f"sum(hash({columns})::DECIMAL(38, 0))::TEXT AS checksum"


class Engine(ABC):
    """A scratch database. Jobs hand each other named tables through it.

    `map`, `load` and `map_groups` take the function to the data. On a cluster it runs in another process, so it must be
    a module's own function, or a `partial` of one.
    """

    rows_at_once = 1_000_000  # How many impressions to clean together, so that they need not spill to disk.

    def __init__(self, day: date, settings: Settings) -> None:
        sections = settings.input, settings.popularity, settings.models
        self.parameters = {"day": day} | {name: value for section in sections for name, value in section}
        self.parameters["longest_graduation"] = max(plan.graduation_days for plan in settings.exploration_plans())
        self._offered: dict[str, Callable[[], None]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    def scratch_parents(self) -> list[Path]:
        """The folders in which it makes scratch folders."""
        return [default_parent()]

    def start_over(self, day: date) -> Self:
        """Readies it for another day's run, which must make every table again. That is quicker than a new engine."""
        self.parameters["day"] = day
        self._offered.clear()
        return self

    def offer(self, name: str, make: Callable[[], None]) -> None:
        """Puts off making a table until a query names it."""
        self._offered[name] = make

    def _make_offered(self, query: str) -> None:
        for name in self._offered.keys() & names_in(query):
            if make := self._offered.pop(name, None):
                make()

    @abstractmethod
    def table(self, name: str, query: str) -> None:
        """Runs the query now, and keeps its rows. `$name` is one of `parameters`."""

    @abstractmethod
    def view(self, name: str, query: str) -> None:
        """Names the query. Make it again after replacing a table that it reads."""

    @abstractmethod
    def register(self, name: str, rows: pa.Table) -> None: ...

    @abstractmethod
    def drop(self, name: str) -> None: ...

    @abstractmethod
    def fetch(self, query: str, **parameters: object) -> pa.Table:
        """Brings rows to this process, so the result must not grow with the events."""

    @abstractmethod
    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item], *, in_processes: bool = False
    ) -> list[Result]:
        """`in_processes` is for long work in Python, which threads cannot share out."""

    @abstractmethod
    def load[Item](
        self,
        name: str,
        schema: pa.Schema,
        produce: Callable[[Item], Iterable[bytes]],
        items: Sequence[Item],
        *,
        size: float = 0,
    ) -> None:
        """Makes a table of the Parquet files that `produce` gives for each item.

        Equal items must give equal files: those that the last load of this name had may not be produced again.
        `size` is about how many rows there are, which decides where they are best read.
        """

    def hold(self, name: str) -> None:  # noqa: B027
        """Keeps a loaded table's rows in the engine's own form, where they are not already."""

    @abstractmethod
    def map_groups[Result](self, work: Callable[[pa.Table], Result], query: str, keys: Sequence[str]) -> list[Result]:
        """Gives `work` the query's rows for each value of the keys, of which the first is never null.

        Neither rows nor results are in any order.
        """

    def share_out[Item, Result](
        self, work: Callable[[Engine, Item], Result], items: Mapping[Item, int], tables: Collection[str]
    ) -> list[Result]:
        """Does the work for each item, on this engine or on a worker's own, which is given these tables.

        Each item comes with its number of rows. The results are in no order, and no table of the work need stay.
        """
        return [work(self, item) for item in items]

    def build(self, *names: str, as_view: bool = False) -> None:
        """Runs each sql/FOLDER/NAME.sql into a table called NAME."""
        for name in names:
            (self.view if as_view else self.table)(name.rpartition("/")[2], sql_text(name))

    def put(self, name: str, columns: Mapping[str, type], rows: Iterable[Sequence[object]]) -> None:
        """Makes a small table from Python's values."""
        schema = pa.schema({column: _ARROW_TYPES[kind] for column, kind in columns.items()})
        self.register(name, pa.Table.from_pylist([dict(zip(columns, row, strict=True)) for row in rows], schema))

    def schema(self, table: str) -> pa.Schema:
        return self.fetch(f"SELECT * FROM {table} LIMIT 0").schema

    def split(self, table: str, key: str = "snapshot") -> defaultdict[Any, pa.Table]:
        """The table's rows for each value of its first column, sorted, and without that column."""
        rows = self.fetch(f"SELECT * FROM {table} ORDER BY ALL")
        rest, start = rows.drop_columns(key), 0
        parts: defaultdict[Any, pa.Table] = defaultdict(rest.schema.empty_table)
        for run in rows[key].value_counts().to_pylist():
            parts[run["values"]] = rest.slice(start, run["counts"])
            start += run["counts"]
        return parts

    def rows(self, query: str, **parameters: object) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = self.fetch(query, **parameters).to_pylist()
        return rows

    def frame(self, query: str, **parameters: object) -> pd.DataFrame:
        return self.fetch(query, **parameters).to_pandas(date_as_object=False)
