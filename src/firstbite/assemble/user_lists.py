"""Each user's ready-made feed, at their usual meal and last place. The engine scores them where it runs."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from firstbite.assemble.draft import Draft
from firstbite.engines import Engine
from firstbite.features.catalogue import Catalogue
from firstbite.features.chains import MOST_BRANCHES, NO_CHAIN, spread
from firstbite.features.market import MARKET_TABLES, Market
from firstbite.features.people import PEOPLE_TABLES, People, RowsByUser
from firstbite.features.request import Request
from firstbite.features.shoppers import Shoppers, in_batches
from firstbite.features.shortlist import rules, shortlist, tiers
from firstbite.scorers.model import CityModel, Model
from firstbite.store.formats import City, Restaurant
from firstbite.store.parquet import from_parquet, to_parquet

_SCHEMA = pa.schema({"user_id": pa.string(), "meal": pa.string(), "restaurant_ids": pa.list_(pa.string())})
_USERS_A_TASK = 8_192
_TASKS_A_WAVE = 32  # Each holds a copy of its users' histories.
_USERS_WORTH_PROCESSES = 30_000  # Starting them takes as long as scoring half as many.


@dataclass(frozen=True)
class _Task:
    """Some of a city's users, with all that it takes to score them in another process."""

    city: City
    restaurants: Sequence[Restaurant]
    day: date
    model: Mapping[str, bytes]
    tables: Mapping[str, pa.Table]
    users: pa.Table


def build_user_lists(engine: Engine, drafts: Sequence[Draft], profiles: pa.Table) -> Iterator[pa.Table]:
    """Each draft's, in order of user. They wait as Parquet, which takes a fraction of the room."""
    engine.build("release/listed_users")
    users = engine.split("listed_users")
    tasks = (task for draft in drafts for task in _tasks(draft, profiles, users[draft.vantage]))
    scored: dict[str, list[bytes]] = defaultdict(list)
    while wave := list(islice(tasks, _TASKS_A_WAVE)):
        is_long = sum(len(task.users) for task in wave) > _USERS_WORTH_PROCESSES
        with threadpool_limits(1, "blas"):  # The tasks already have a core each.
            for task, lists in zip(wave, engine.map(_score, wave, in_processes=is_long), strict=True):
                scored[task.city.name].append(lists)
    own = (scored[draft.model.market.catalogue.city.name] for draft in drafts)
    return (pa.concat_tables([_SCHEMA.empty_table(), *map(from_parquet, parts)]) for parts in own)


def _tasks(draft: Draft, profiles: pa.Table, users: pa.Table) -> Iterator[_Task]:
    market, model = draft.model.market, draft.model.model.contents()
    # Each table is sorted by user, and so are a task's users. So their rows lie together.
    personal = {"profiles": profiles} | {name: draft.tables[name] for name in PEOPLE_TABLES}
    shared = {name: _own_copy(draft.tables[name]) for name in MARKET_TABLES}
    for start in range(0, len(users), _USERS_A_TASK):
        own = users.slice(start, _USERS_A_TASK)
        theirs = {name: _rows_of(rows, own["user_id"]) for name, rows in personal.items()}
        own = own.sort_by("orders")  # Histories of a length share a batch, which saves padding.
        yield _Task(market.catalogue.city, market.catalogue.restaurants, market.day, model, shared | theirs, own)


def _own_copy(rows: pa.Table) -> pa.Table:
    """A slice would take every city's rows with it to the other process."""
    return rows.take(np.arange(len(rows)))


def _rows_of(rows: pa.Table, users: pa.ChunkedArray) -> pa.Table:
    ids, text = rows["user_id"], pa.StringScalar.as_py
    start, end = bisect_left(ids, text(users[0]), key=text), bisect_right(ids, text(users[-1]), key=text)
    between = rows.slice(start, end - start)
    return between.filter(pc.is_in(between["user_id"], users))


def _score(task: _Task) -> bytes:
    """Opening hours are left to the reader."""
    catalogue = Catalogue(task.city, task.restaurants)
    market = Market(catalogue, task.day, task.tables)
    model, people = (
        CityModel(Model.load(task.model), market),
        People(market, RowsByUser(task.tables["profiles"]), task.tables),
    )
    served, hours = market.day_served, task.city.meals
    ids, last_meal = np.array(catalogue.ids, object), list(hours)[-1]
    at = {meal: datetime.combine(served, time((hour + 1) % 24)) for meal, hour in hours.items()}
    usual = {meal: Request(request_id="list", city=task.city.name, at=at[meal]) for meal in hours}
    parts, tier = [], tiers(market, np.array([False, True]))
    for batch in in_batches(range(len(task.users)), market):
        rows = task.users.slice(batch[0], len(batch)).drop_columns("orders").to_pylist()
        meals = [row.pop("meal") or last_meal for row in rows]
        requests = [usual[meal].model_copy(update=row) for row, meal in zip(rows, meals, strict=True)]
        shoppers = Shoppers(market, people, requests)
        met = rules(market, shoppers)
        allowed = met["in_range"] & met["diet"] & (catalogue.listed_at <= catalogue.end_of(served))
        picks = shortlist(market, shoppers, allowed, model.rough_scores(shoppers))
        ordered = np.take_along_axis(picks.restaurant, picks.best_first(model.score(shoppers, picks).scores), 1)
        ranked = [row[:real] for row, real in zip(ordered, picks.is_real.sum(1), strict=True)]
        chains = np.sort(catalogue.chain[ordered], 1)
        for row in (
            ((chains[:, MOST_BRANCHES:] == chains[:, :-MOST_BRANCHES]) & (chains[:, :-MOST_BRANCHES] != NO_CHAIN))
            .any(1)
            .nonzero()[0]
        ):
            ranked[row] = np.fromiter(
                spread(ranked[row].tolist(), catalogue.chain, tier[int(shoppers.is_veg[row])]), int
            )
        lists = [ids[row] for row in ranked]
        parts.append(pa.table([[row["user_id"] for row in rows], meals, lists], schema=_SCHEMA))
    return to_parquet(pa.concat_tables(parts).sort_by("user_id"))
