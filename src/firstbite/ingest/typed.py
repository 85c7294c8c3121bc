"""A split with all that is needed to type its rows, on whichever machine it is sent to."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from firstbite.config import Input
from firstbite.errors import FirstbiteError, RejectedError
from firstbite.ingest.chunks import to_chunk
from firstbite.ingest.file_splits import FileSplit
from firstbite.ingest.values import Erasures, Normaliser
from firstbite.store.parquet import from_parquet, to_parquet

_MOST_COLUMNS = 500


@dataclass
class Findings:
    """What reading a split showed, apart from its rows."""

    columns: set[str] = field(default_factory=set)  # Ours that it has. Empty for a file with no rows.
    filled: set[str] = field(default_factory=set)  # Those of them that have a value.
    other_columns: list[str] = field(default_factory=list)
    portion: int | None = None
    doubts: dict[str, str] = field(default_factory=dict)
    forgotten_guests: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class TypedSplit:
    key: str  # Changes with the file and its settings, and with nothing else.
    file_split: FileSplit = field(compare=False)
    settings: Input = field(compare=False)
    erasures: Erasures
    scratch: Path | None = field(default=None, compare=False)

    def parse(self) -> Findings | FirstbiteError:
        """Reads the split through, and leaves its rows in the scratch folder if that is on this machine."""
        findings, folder = Findings(), self.scratch if self.scratch and self.scratch.is_dir() else None
        if folder:
            (folder := folder / f"{self.key}.unfinished").mkdir()
        try:
            for number, chunk in enumerate(map(to_chunk, self.rows(findings))):
                if folder:
                    (folder / f"{number:09}").write_bytes(chunk)
        except RejectedError as error:
            return error
        if folder:
            folder.rename(folder.with_suffix(""))
        return findings

    def chunks(self) -> Iterator[bytes]:
        """Yields the rows as Parquet files of `raw_schema`, without those of the forgotten."""
        if self.file_split.mapping.url:
            return self._landed()
        if self.scratch and (self.scratch / self.key).is_dir():
            return map(Path.read_bytes, sorted((self.scratch / self.key).iterdir()))
        return map(to_chunk, self.rows(Findings()))

    def rows(self, findings: Findings) -> Iterator[pa.Table]:
        file_split, header = self.file_split, self.file_split.header()
        shared = findings.doubts, findings.forgotten_guests
        normaliser = Normaliser(
            file_split.file,
            file_split.table,
            file_split.mapping,
            self.settings,
            self.erasures,
            file_split.read,
            *shared,
        )
        for cells in file_split.read(header):
            if len(rows := normaliser.rows(cells)):
                findings.columns = header.columns
                yield rows
        findings.other_columns = sorted(header.other_columns)[:_MOST_COLUMNS]
        findings.filled, findings.portion = normaliser.filled, normaliser.portion

    def _landed(self) -> Iterator[bytes]:
        chunk = self.file_split.source.read(self.file_split.path)
        if self.erasures and self.file_split.table.is_personal:
            rows = from_parquet(chunk)
            for name in {"user_id", "anonymous_id"}.intersection(rows.column_names):
                rows = rows.filter(pc.invert(self.erasures.among(rows[name])))
            chunk = to_parquet(rows, quickly=True)
        yield chunk
