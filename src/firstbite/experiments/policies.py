"""The policies that replay can judge. Each scores a slot's candidates; it shows the best, and shares a tie evenly."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property, partial

import numpy as np
import pandas as pd

from firstbite.client import parse_request
from firstbite.client.feed import build_feed
from firstbite.client.release import Release, ReleaseLoader
from firstbite.engines import Engine
from firstbite.errors import UsageError
from firstbite.features.arrays import Array
from firstbite.store.city_log import CityLog, require_cities
from firstbite.store.files import Files
from firstbite.store.locations import open_files
from firstbite.words import did_you_mean

_KEYS = ("request_id", "user_id", "area", "meal")
_POPULAR_DAYS = 28


@dataclass
class Offers:
    """One city's slots of one day, and every candidate of each."""

    city: str
    day: date
    slots: pd.DataFrame

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """A row for each candidate, as `restaurant_id`, indexed by its slot's row."""
        listed = self.slots.candidates.str.split(",")
        return self.slots[list(_KEYS)].assign(restaurant_id=listed).explode("restaurant_id")


Scorer = Callable[[Offers], Array]  # A score for each pair. NaN is a candidate that the policy would never show.


def read_policy(written: str, engine: Engine) -> Scorer:
    match written.partition(":"):
        case "uniform", "", "":
            return _uniform
        case "popular", "", "":
            engine.build("experiments/daily_customers")
            return partial(_popular, engine.frame("SELECT * FROM daily_customers"))
        case "restaurant", ":", restaurant if restaurant:
            return partial(_by_table, pd.DataFrame({"restaurant_id": [restaurant], "score": 1.0}))
        case "scores", ":", path if path:
            return partial(_by_table, _read_scores(path))
        case "release", ":", store if store:
            require_cities(files := open_files(store))
            return partial(_by_release, files)
    known = "uniform", "popular", "restaurant:ID", "scores:FILE", "release:STORE"
    raise UsageError(f"There is no policy {written!r}.{did_you_mean(written, known)} Use {', '.join(known)}.")


def _uniform(offers: Offers) -> Array:
    return np.zeros(len(offers.pairs))


def _popular(daily: pd.DataFrame, offers: Offers) -> Array:
    """By the weeks before the slot's day, so that its own order cannot vote."""
    first, last = (pd.Timestamp(offers.day - timedelta(back)) for back in (_POPULAR_DAYS, 1))
    customers = daily[daily.day.between(first, last)].groupby("restaurant_id").customers.sum()
    return np.asarray(offers.pairs.restaurant_id.map(customers).fillna(0), float)


def _by_table(scores: pd.DataFrame, offers: Offers) -> Array:
    keys = list(scores.columns.drop("score"))
    return np.asarray(offers.pairs[keys].fillna("").merge(scores, how="left", on=keys).score, float)


def _read_scores(path: str) -> pd.DataFrame:
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")
        table = table[["restaurant_id", *(key for key in _KEYS if key in table)]].assign(
            score=table["score"].astype(float)
        )
    except (OSError, ValueError, KeyError) as error:
        raise UsageError(
            f"Cannot read the scores in {path} ({error}). It must be a CSV file with restaurant_id and score, "
            f"and may have {', '.join(_KEYS)}."
        ) from None
    if table.drop(columns="score").duplicated().any():
        raise UsageError(f"{path} scores a restaurant twice for the same slot. Keep one row for each.")
    return table


def _by_release(files: Files, offers: Offers) -> Array:
    """What the real client ranks first, from the newest release built before the slot's day and not rolled back."""
    releases = CityLog.find(files, offers.city).current().releases
    earlier = [listed for listed in releases if listed.date < offers.day and not listed.rolled_back]
    if not earlier:
        return np.full(len(offers.pairs), np.nan)
    release = ReleaseLoader(files).load(max(reversed(earlier), key=lambda listed: listed.date))
    rows = offers.slots.astype(object).where(offers.slots.notna(), None).to_dict("records")
    firsts = pd.Series([_first(release, row) for row in rows], offers.slots.index)
    is_first = offers.pairs.restaurant_id.to_numpy() == firsts[offers.pairs.index].to_numpy()
    return np.asarray(np.where(is_first, 1, np.nan))


def _first(release: Release, row: dict[str, str]) -> str:
    request = parse_request(row | {"at": row["local_at"], "candidates": row["candidates"].split(",")})
    items = build_feed(release, request, top=1, explore=False)["items"]
    return str(items[0]["restaurant_id"]) if items else ""
