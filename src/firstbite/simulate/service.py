"""A company that runs firstbite: a feed service around the client, daily exports, and the pipeline each night."""

from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from firstbite import progress
from firstbite.client import Client
from firstbite.config import Settings
from firstbite.errors import RejectedError
from firstbite.features.arrays import Array
from firstbite.pipeline.context import RunOptions, open_context
from firstbite.pipeline.outputs import GatedReleases, Published, Verdicts
from firstbite.pipeline.run import Run, run_night
from firstbite.simulate.exports import write_tables
from firstbite.simulate.loop import ClosedLoop, Shown
from firstbite.simulate.story import LAUNCH, STARTER_LISTS
from firstbite.simulate.visits import CARDS, NO_CARD, Logs, Visits
from firstbite.simulate.world import World
from firstbite.store.folder import Folder

# No feed depends on these while the input is sound, so they run only on the last night.
_RECENT = {"open": "recent_opens", "search": "recent_searches", "skip": "recent_skips"}


class Service:
    """The pipeline and the client get listings, profiles, requests and logs, and never a hidden value."""

    def __init__(
        self, world: World, older: Sequence[ClosedLoop], folder: Path, settings: Settings, last_day: date
    ) -> None:
        self._world, self._older, self._settings, self._last_day = world, older, settings, last_day
        self._input, self._store = folder / "input", folder / "store"
        self._worlds = [*(loop.world for loop in older), world]
        self._places = {restaurant: place for place, restaurant in enumerate(world.ids)}
        self._store.mkdir(parents=True)
        self._client = Client(self._store)

        calendar = pd.concat(world.calendar_row() for world in self._worlds)
        write_tables({"cities": calendar, "starter_lists": pd.DataFrame(STARTER_LISTS)}, self._input)
        eve = LAUNCH - timedelta(1)
        self._export(eve, [loop.live(day.date()) for day in pd.date_range(world.first_day, eve) for loop in older])
        self._run_night(eve)

    def show(self, visits: Visits, is_here: Array) -> Shown:
        cards, rows = np.full((len(is_here), CARDS), NO_CARD), []
        for visit, request in enumerate(requests(visits)):
            if is_here[visit]:
                on_screen = self._client.impressions(request, self._client.feed(request))[:CARDS]
                cards[visit, : len(on_screen)] = [self._places[row["restaurant_id"]] for row in on_screen]
                rows += on_screen
        if not rows:
            return Shown(cards, visits.impressions(cards))
        impressions = pd.DataFrame(rows)
        return Shown(
            cards, impressions.assign(shown_at=pd.to_datetime(impressions.shown_at).dt.tz_convert(visits.at.tz))
        )

    def learn(self, day: date, logs: Logs) -> None:
        self._export(day, [logs, *(loop.live(day) for loop in self._older)])
        self._run_night(day)

    def _export(self, day: date, logs: Sequence[Logs]) -> None:
        """One more part of each log, and the tables as they stand. A listing is known a day before it goes live."""
        reference = {
            "restaurants": [world.listings(day + timedelta(1)) for world in self._worlds],
            "users": [world.profiles(day) for world in self._worlds],
        }
        write_tables({name: pd.concat(parts) for name, parts in reference.items()}, self._input)
        for name in logs[0]:
            (self._input / name).mkdir(exist_ok=True)
            pd.concat(tables[name] for tables in logs).to_parquet(self._input / name / f"{day}.parquet", index=False)

    def _run_night(self, day: date) -> None:
        city = self._world.town.name
        places = Folder(self._input), Folder(self._store)
        with progress.console.capture():
            if day == self._last_day:
                record = run_night(*places, day, self._settings, RunOptions())
            else:
                no_lists = self._settings.popularity.model_copy(update={"user_list_days": 0})  # No feed reads them.
                settings = self._settings.model_copy(update={"popularity": no_lists})
                with open_context(*places, day, settings, RunOptions(cities=[city])) as context:
                    Run(context, given=[Verdicts(), GatedReleases()]).get(Published)
                record = context.record
        if blocking := record.cities[city].blocking:
            raise RejectedError(f"{city}, the night of {day}: {' '.join(failure.message for failure in blocking)}")


def requests(visits: Visits) -> list[dict[str, Any]]:
    """What the app knows at each visit: the place, the answers at sign-up, and the taps just before the feed."""
    users = visits.world.users.iloc[visits.people]
    records: list[dict[str, Any]] = users.drop(columns="signed_up_at").to_dict("records")
    for request, request_id, at in zip(records, visits.rows.request_id, visits.at.to_pydatetime(), strict=True):
        favourites = request["favourite_cuisines"].split(",") if request["favourite_cuisines"] else []
        request.update(request_id=request_id, at=at.isoformat(), favourite_cuisines=favourites)
    for action in visits.actions.itertuples():
        request = records[action.Index]
        request[_RECENT[action.kind]] = [action.restaurant_id if action.kind == "open" else action.text]
        if action.kind == "open":
            request["recent_open_seconds"] = [action.seconds]
    return records
