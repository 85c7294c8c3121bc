"""Asks a staged release and the live one what recent customers would get. The hard rules alone tell that."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from firstbite.client.release import Release
from firstbite.features.arrays import Array
from firstbite.features.request import MAX_TEXT, Request
from firstbite.features.request_batch import RequestBatch
from firstbite.features.shortlist import eligible, rules

# Where the live release cannot say what is usual, this share may go unserved: logs and listings never quite agree.
_ALLOWED = {"empty": 0.15, "empty_by_area": 0.15, "out_of_range": 0.35, "shut": 0.25}
_FEED_LENGTH = 10


def replay_requests(served: Sequence[Mapping[str, Any]], staged: Release, live: Release | None) -> dict[str, Any]:
    """Measures how a city's rows of sql/gates/recent_requests.sql would fare. Each `*_rise` is a share of them."""
    profile: dict[str, Any] = {}
    if live is None and served:
        closed = pd.DataFrame(served).set_index("restaurant_id").was_closed
        profile |= {"was_closed": closed.mean(), "was_closed_rise": _rise(closed, by_restaurant=True)}
    # A restaurant that has closed takes its customers' requests with it. Other checks count the closures.
    if not (served := [row for row in served if row["restaurant_id"] in staged.market.catalogue.index]):
        return profile
    day = staged.manifest.date
    new = _outcomes(staged, served, day)
    old = _outcomes(live, served, day) if live else pd.DataFrame(np.nan, new.index, new.columns)
    worse = new[list(_ALLOWED)] - old[list(_ALLOWED)].fillna(_ALLOWED)

    empty = "empty" if worse["empty"].sum() >= worse.empty_by_area.sum() else "empty_by_area"
    profile |= {"requests": len(served), "empty": new[empty].mean(), "empty_rise": _rise(worse[empty])}
    for name in "out_of_range", "shut":
        profile |= {name: new[name].mean(), f"{name}_rise": _rise(worse[name], by_restaurant=True)}
    if live:
        profile["cards_kept"] = round((new.cards.sum() + _FEED_LENGTH) / (old.cards.sum() + _FEED_LENGTH), 3)
    # Hours in UTC may cost fewer orders than the limit above, but give themselves away by fitting once shifted.
    if (shut := _rise(new.shut - old.shut.fillna(0), by_restaurant=True)) > 0:
        offset = datetime.combine(day, time(12), ZoneInfo(staged.manifest.city.timezone)).utcoffset() or timedelta()
        shifted = min(_outcomes(staged, served, day, shift).shut.sum() for shift in (offset, -offset))
        profile["shut_by_zone"] = shut if shifted < new.shut.sum() / 3 else 0
    return profile


def _rise(worse: pd.Series, *, by_restaurant: bool = False) -> float:
    """Returns the share that fares worse, but for one request, or one restaurant: it may have changed its hours."""
    excused = max(1, worse.groupby(level=0).sum().max()) if by_restaurant else 1
    return round(float((worse.sum() - excused) / (len(worse) + 1)), 3)


def _outcomes(
    release: Release, served: Sequence[Mapping[str, Any]], day: date, shift: timedelta = timedelta()
) -> pd.DataFrame:
    """Returns a row for each request, made at the same hour of the week after `day`. NaN is an unlisted restaurant."""
    market, ids = release.market, [row["restaurant_id"] for row in served]
    requests = [
        _request(row, release.manifest.city.name, _in_next_week(row["local_at"], day) + shift) for row in served
    ]
    batch = RequestBatch(market, release.users.nobody, requests)
    # An app that sends no point is placed at the area's centre, which the release supplies.
    by_area = RequestBatch(
        market, release.users.nobody, [request.model_copy(update={"lat": None, "lon": None}) for request in requests]
    )
    met, choices = rules(market, batch), eligible(market, batch).sum(1)
    chosen = np.array([market.catalogue.index.get(restaurant, -1) for restaurant in ids])

    def broke(rule: str) -> Array:
        return np.where(chosen < 0, np.nan, ~met[rule][np.arange(len(ids)), chosen])

    columns = {
        "empty": choices == 0,
        "empty_by_area": ~eligible(market, by_area).any(1),
        "cards": np.minimum(choices, _FEED_LENGTH),
        "out_of_range": broke("in_range"),
        "shut": broke("open"),
    }
    return pd.DataFrame(columns, index=ids, dtype=float)


def _in_next_week(local_time: datetime, day: date) -> datetime:
    return local_time.replace(tzinfo=None) + timedelta(weeks=(day - local_time.date()).days // 7 + 1)


def _request(row: Mapping[str, Any], city: str, at: datetime) -> Request:
    place = {"area": row["area"] and row["area"][:MAX_TEXT], "lat": row["lat"], "lon": row["lon"]}
    return Request.model_validate({"request_id": "replay", "city": city, "at": at, **place})
