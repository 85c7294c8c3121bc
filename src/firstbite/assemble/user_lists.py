"""Each user's ready-made feed, at their usual meal and last place. The engine scores them where it runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from firstbite.assemble.draft import Draft
from firstbite.engines import Engine
from firstbite.features.arrays import Array, along
from firstbite.features.catalogue import Catalogue
from firstbite.features.chains import is_crowded, spread
from firstbite.features.market import MARKET_TABLES, Market
from firstbite.features.request import Request
from firstbite.features.request_batch import RequestBatch, in_batches
from firstbite.features.shortlist import Shortlist, rules, shortlist, tiers
from firstbite.features.user_store import RowsByUser, UserStore
from firstbite.models.ranker.score import Ranker
from firstbite.scorers.model import CityModel, Model
from firstbite.store.files import Files
from firstbite.store.formats import City, FileRef, Restaurant
from firstbite.store.parquet import from_parquet, to_parquet
from firstbite.store.user_buckets import write_bucket

_SCHEMA = pa.schema({"user_id": pa.string(), "meal": pa.string(), "restaurant_ids": pa.list_(pa.string())})
_PROFILE = ["user_id", "diet", "favourite_cuisines", "gender", "birth_year", "home_city", "home_area"]
_SCORED = 20  # Of each list's 40 places. The rest keep the order of their rough scores.
_BUCKETS_A_TASK = 8
_TASKS_A_WAVE = 32  # Each holds a row for each of its users.
_USERS_WORTH_PROCESSES = 60_000  # Starting them takes as long as scoring half as many.
_USERS = "SELECT * FROM list_requests WHERE snapshot = $snapshot AND bucket BETWEEN $first AND $last"

Written = dict[tuple[int, int], FileRef]  # By snapshot and bucket.
PeopleFiles = Mapping[str, Sequence[FileRef | None]]  # By table and bucket.


@dataclass(frozen=True)
class _Task:
    """Some of a city's buckets, with all that it takes to score their users in another process."""

    files: Files
    snapshot: int
    city: City
    restaurants: Sequence[Restaurant]
    day: date
    model: Mapping[str, bytes]
    market: Mapping[str, pa.Table]
    people: PeopleFiles
    users: pa.Table


def write_user_lists(engine: Engine, files: Files, drafts: Sequence[Draft], people: Sequence[PeopleFiles]) -> Written:
    """`people` are each draft's histories and signals, which the workers read from the store."""
    engine.build("release/list_requests")
    tasks = (task for city in zip(drafts, people, strict=True) for task in _tasks(engine, files, *city))
    written: Written = {}
    while wave := list(islice(tasks, _TASKS_A_WAVE)):
        is_long = sum(len(task.users) for task in wave) > _USERS_WORTH_PROCESSES
        with threadpool_limits(1, "blas"):  # The tasks already have a core each.
            for lists in engine.map(_write, wave, in_processes=is_long):
                written |= lists
    return written


def _tasks(engine: Engine, files: Files, draft: Draft, people: PeopleFiles) -> Iterator[_Task]:
    # A list only guesses at the hour and the place. So the trees add nothing to it, and they are half of the work.
    linear = Ranker(draft.model.model.ranker.file.model_copy(update={"trees": None}))
    market, model = draft.model.market, replace(draft.model.model, ranker=linear).contents()
    city = draft.snapshot, market.catalogue.city, market.catalogue.restaurants, market.day
    tables = {name: _own_copy(draft.tables[name]) for name in MARKET_TABLES}
    count, a_fetch = len(people["histories"]), _BUCKETS_A_TASK * _TASKS_A_WAVE
    for first in range(0, count, a_fetch):
        users = engine.fetch(_USERS, snapshot=draft.snapshot, first=first, last=first + a_fetch - 1)
        task_of = pc.divide(users["bucket"], _BUCKETS_A_TASK)
        for task in sorted(task_of.unique().to_pylist()):
            yield _Task(files, *city, model, tables, people, users.filter(pc.equal(task_of, task)))


def _own_copy(rows: pa.Table) -> pa.Table:
    """A slice would take every city's rows with it to the other process."""
    return rows.take(np.arange(len(rows)))


def _write(task: _Task) -> Written:
    market = Market(Catalogue(task.city, task.restaurants), task.day, task.market)
    model, written = CityModel(Model.load(task.model), market), {}
    for bucket in task.users["bucket"].unique().to_pylist():
        users = task.users.filter(pc.field("bucket") == bucket).sort_by("user_id")
        profiles = users.select(_PROFILE).rename_columns({"home_city": "city", "home_area": "area"})
        stored = {table: file for table, files in task.people.items() if (file := files[bucket])}
        tables = {table: from_parquet(file.read(task.files)) for table, file in stored.items()}
        lists = to_parquet(score_users(model, UserStore(market, RowsByUser(profiles), tables), users))
        count = len(task.people["histories"])
        written[task.snapshot, bucket] = write_bucket(task.files, "user_lists", bucket, count, lists)
    return written


def score_users(model: CityModel, people: UserStore, users: pa.Table) -> pa.Table:
    """Returns each user's list, in order of user. Opening hours are left to the reader."""
    market, catalogue = model.market, model.market.catalogue
    # Histories of a length share a batch, which saves padding.
    users = users.sort_by("orders").select(["user_id", "meal", "area", "lat", "lon"])
    served, hours = market.day_served, catalogue.city.meals
    ids, last_meal = np.array(catalogue.ids, object), list(hours)[-1]
    at = {meal: datetime.combine(served, time((hour + 1) % 24)) for meal, hour in hours.items()}
    usual = {meal: Request(request_id="list", city=catalogue.city.name, at=at[meal]) for meal in hours}
    parts, tier = [], tiers(market, np.array([False, True]))
    for batch in in_batches(range(len(users)), market):
        rows = users.slice(batch[0], len(batch)).to_pylist()
        meals = [row.pop("meal") or last_meal for row in rows]
        requests = [usual[meal].model_copy(update=row) for row, meal in zip(rows, meals, strict=True)]
        request_batch = RequestBatch(market, people, requests)
        met = rules(market, request_batch)
        allowed = met["in_range"] & met["diet"] & (catalogue.listed_at <= catalogue.end_of(served))
        ordered = _best_first(model, request_batch, allowed)
        ranked = [row[:real] for row, real in zip(ordered, allowed.sum(1), strict=True)]
        for row in is_crowded(catalogue.chain[ordered]).nonzero()[0]:
            ranked[row] = np.fromiter(
                spread(ranked[row].tolist(), catalogue.chain, tier[int(request_batch.is_veg[row])]), int
            )
        lists = [ids[row] for row in ranked]
        parts.append(pa.table([[row["user_id"] for row in rows], meals, lists], schema=_SCHEMA))
    return pa.concat_tables(parts).sort_by("user_id")


def _best_first(model: CityModel, request_batch: RequestBatch, allowed: Array) -> Array:
    """(users, places): each user's shortlist in order, with any restaurants that are not allowed at its end."""
    rough = model.rough_scores(request_batch)
    picks = shortlist(model.market, request_batch, allowed, rough)
    order = picks.best_first(picks.of(rough))
    head = Shortlist(*(along(part, order[:, :_SCORED]) for part in (picks.restaurant, picks.is_real, picks.tier)))
    scored = along(head.restaurant, head.best_first(model.score(request_batch, head).scores))
    return np.concatenate([scored, along(picks.restaurant, order[:, _SCORED:])], axis=1)
