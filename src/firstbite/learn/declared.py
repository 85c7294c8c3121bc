"""The values that declared features had on past days. The catalogue has only today's, but each release kept its own."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta

import numpy as np

from firstbite.errors import passing_over_damage
from firstbite.features.arrays import Array, Columns, along
from firstbite.features.catalogue import Catalogue
from firstbite.features.declared import PREFIX, DeclaredColumn
from firstbite.features.request_batch import RequestBatch
from firstbite.features.shortlist import Shortlist
from firstbite.scorers.weights import Weights
from firstbite.store.city_log import CityLog
from firstbite.store.files import Files
from firstbite.store.log_entries import release_of
from firstbite.store.releases import read_manifest, read_restaurants


class DeclaredHistory:
    """Each city's values as (features, restaurants), on the days that a kept release served and on a usual day."""

    def __init__(
        self, names: Sequence[str], catalogues: Mapping[str, Catalogue], store: Files | None, last_day: date
    ) -> None:
        self._names, self._catalogues = names, catalogues if names else {}
        self._served: dict[str, dict[date, Array]] = {}
        samples = {}  # By city, (days, features, restaurants), with tonight's catalogue last.
        for city, catalogue in self._catalogues.items():
            columns = {name: DeclaredColumn(catalogue, name) for name in names}
            self._served[city] = _published_values(store, city, columns, last_day) if store else {}
            samples[city] = np.stack([*self._served[city].values(), [column.listed for column in columns.values()]])

        # A discount that is drawn afresh each day says nothing about another day's, and a fixed fee says all.
        squares = sum((values.var((0, 2)) * values.shape[2] for values in samples.values()), np.zeros(len(names)))
        self._spreads = np.sqrt(squares / max(1, sum(map(len, self._catalogues.values()))))
        changes, totals = np.zeros((2, len(names)))
        for values in samples.values():
            if len(values) > 1:
                changes += values.var(0, ddof=1).sum(1) * len(values)
                totals += values.var((0, 2)) * values.shape[2] * len(values)
        changing = (changes / (totals + 1e-30)).clip(0, 1)[:, None]
        self._usual = {
            city: values.mean(0) * (1 - changing) / (1 - changing + changing / len(values))
            for city, values in samples.items()
        }

    def columns(self, city: str, batch: RequestBatch, picks: Shortlist) -> Columns:
        """Returns the ranker's columns for replayed requests. A day with no release gets the usual values."""
        if not self._names:
            return {}
        days, day = np.unique([time.toordinal() for time in batch.local_times], return_inverse=True)
        values = np.stack([self._served[city].get(date.fromordinal(n), self._usual[city]) for n in days.tolist()], 1)
        return {
            PREFIX + name: along(by_day[day], picks.restaurant).astype(np.float32)
            for name, by_day in zip(self._names, values, strict=True)
        }

    def parts(self) -> dict[str, Weights]:
        """Returns what a model keeps: each restaurant's usual values, and each feature's spread."""
        if not self._usual:
            return {}
        facts = {
            "restaurants": [restaurant for catalogue in self._catalogues.values() for restaurant in catalogue.ids],
            "spreads": dict(zip(self._names, self._spreads.tolist(), strict=True)),
        }
        return {"declared": Weights({"usual": np.hstack(list(self._usual.values())).T.astype(np.float32)}, facts)}


def _published_values(
    store: Files, city: str, columns: Mapping[str, DeclaredColumn], last_day: date
) -> dict[date, Array]:
    """Returns the values by the day that they served."""
    served: dict[date, Array] = {}
    if entry := CityLog(store, city).read().entry:
        for day in sorted({release.date for release in entry.releases if release.date < last_day}):
            with passing_over_damage():
                restaurants = read_restaurants(store, read_manifest(store, release_of(entry, day))).values()
                served[day + timedelta(1)] = np.stack([column.of_catalogue(restaurants) for column in columns.values()])
    return served
