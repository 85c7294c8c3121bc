"""A batch of requests as arrays, each joined with what is stored about its user. A live feed is a batch of one."""

from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from math import log1p
from typing import Any

import numpy as np

from firstbite.features.arrays import Array, filled, kilometres, points
from firstbite.features.market import NO_AREA, Market
from firstbite.features.request import Request
from firstbite.features.user_store import UserStore
from firstbite.words import plain

MAX_HISTORY = 40
_MAX_SIGNALS = 10
_MAX_FAVOURITES = 5
_FADE = 0.8  # Each later action of a kind makes the earlier ones count this much.
_STORED_SIGNAL = 0.5  # An action from an earlier day, against one from this session.
_USUAL_SECONDS = 15
_RECENCY = 0.9 ** np.arange(MAX_HISTORY, dtype=np.float32)


def in_batches[T](items: Sequence[T], market: Market) -> Iterator[Sequence[T]]:
    """Runs short enough that a (requests, restaurants) array stays small."""
    size = max(8, min(256, 500_000 // len(market.catalogue)))
    return (items[start : start + size] for start in range(0, len(items), size))


class RequestBatch:
    def __init__(
        self, market: Market, user_store: UserStore, requests: Sequence[Request], *, replayed: bool = False
    ) -> None:
        """For `replayed` requests, `people` holds each one's history as of the night before it."""
        catalogue, count = market.catalogue, len(requests)
        self.requests = requests
        profiles = [next(iter(user_store.profiles.rows(request.user_id)), {}) for request in requests]
        declared = [_Declared(request, profile) for request, profile in zip(requests, profiles, strict=True)]

        zone = catalogue.zone
        self.local_times = [r.at.astimezone(zone) if r.at.tzinfo else r.at.replace(tzinfo=zone) for r in requests]
        self.at = np.array([time.timestamp() for time in self.local_times])
        self.minute_of_week = np.array([(t.weekday() * 24 + t.hour) * 60 + t.minute for t in self.local_times], int)
        self.hour = self.minute_of_week // 60 % 24
        self.meal = catalogue.meal_of_hour[self.hour]

        self.is_veg = np.array([answers.diet == "veg" for answers in declared], bool)
        self.cohorts = [answers.cohorts(market.day.year) for answers in declared]

        # A release that is some days old knows that its orders are that much older too.
        days_late = [0 if replayed else max(0, (time.date() - market.day).days - 1) for time in self.local_times]
        self._read_histories(market, user_store, np.array(days_late))
        self._locate(market, [p["area"] if p.get("city") == catalogue.city.name else None for p in profiles])

        # (requests, restaurants): how strongly each kind of signal points at each restaurant.
        signals = np.zeros((5, count, len(catalogue)), np.float32)
        self.favourite, self.opened, self.just_opened, self.searched, self.skipped = signals
        self.asked_for = np.zeros(signals.shape[1:], bool)  # What the visit's latest search finds.
        # (requests, n): the restaurants opened in this visit and before it, newest first, and how much each counts.
        self.opens, self.open_weight = np.zeros((count, _MAX_SIGNALS), int), np.zeros((count, _MAX_SIGNALS), np.float32)
        self.is_just_opened = np.zeros((count, _MAX_SIGNALS), bool)
        self.signal_count, self.favourite_cuisines = np.zeros(count), np.zeros((count, catalogue.serves.shape[1]), "f")
        for row, (request, answers) in enumerate(zip(requests, declared, strict=True)):
            for cuisine in answers.favourites[:_MAX_FAVOURITES]:
                np.maximum(self.favourite[row], catalogue.about(cuisine), out=self.favourite[row])
                if (tag := catalogue.cuisines.get(plain(cuisine))) is not None:
                    self.favourite_cuisines[row, tag] = 1
            self._read_signals(market, row, request, user_store.signals.rows(request.user_id))
        self.has_favourites = np.asarray(self.favourite.any(1))
        # Most feeds have nothing of the kind, and skip the work.
        self.any_favourites, self.any_signals = bool(self.has_favourites.any()), bool(self.signal_count.any())
        self.any_opens = self.any_signals and bool(self.open_weight.any())
        # How much is known about each user, counted in orders. Onboarding and each tap count as one.
        self.amount: Array = self.order_count + self.has_favourites + self.signal_count

    def __len__(self) -> int:
        return len(self.requests)

    def _read_histories(self, market: Market, user_store: UserStore, days_late: Array) -> None:
        """(requests, orders), newest first. Orders since the release come with no meal or place."""
        index = market.catalogue.index
        recent = [[index[key] for key in r.recent_orders[::-1] if key in index][:MAX_HISTORY] for r in self.requests]
        stored = [
            user_store.histories.span(r.user_id)[: MAX_HISTORY - len(n)]
            for r, n in zip(self.requests, recent, strict=True)
        ]
        width = max(1, *(len(new) + len(old) for new, old in zip(recent, stored, strict=True)))
        rows = np.full((len(self), width), -1)
        for row, (new, old) in enumerate(zip(recent, stored, strict=True)):
            rows[row, len(new) : len(new) + len(old)] = np.arange(old.start, old.stop)
        self.past = user_store.restaurant[rows].astype(int)
        for row, new in enumerate(recent):
            if new:
                self.past[row, : len(new)] = new
        self.order_count = (self.past >= 0).sum(1)
        self.any_orders = bool(self.order_count.any())
        self.past_or_first = np.maximum(self.past, 0)  # Safe to index with.
        self.let_down = user_store.let_down[rows].astype(np.float32)
        self.has_past = (self.past >= 0) & (self.let_down == 0)  # An order that went badly shows no liking.
        self.recency = self.has_past * _RECENCY[:width]
        self.past_area = user_store.area[rows]
        if self.any_orders:
            self.past_meal, self.past_hour = user_store.meal[rows], user_store.hour[rows].astype(np.float32)
            self.past_point = points(user_store.lat[rows], user_store.lon[rows])
            self.is_recent = rows < 0
            self.past_days_ago = user_store.days_ago[rows] + days_late[:, None] * np.where(self.is_recent, 0.5, 1)

    def _locate(self, market: Market, home_areas: list[str | None]) -> None:
        """The request's own point, else its area, else where the user last ordered to, else their declared area."""
        spots = [(r.lat, r.lon) for r in self.requests]
        self.is_pinpointed = np.array([None not in spot and any(spot) for spot in spots], bool)
        self.area = np.array([market.area(request.area) for request in self.requests], int)
        self.is_guessed = ~self.is_pinpointed & np.array([request.area is None for request in self.requests], bool)
        for row in self.is_guessed.nonzero()[0].tolist():
            known = (area for area in self.past_area[row].tolist() if area != NO_AREA)
            self.area[row] = next(known, None) or market.area(home_areas[row])
        self.point: Array = market.area_point[self.area]
        if len(pinned := self.is_pinpointed.nonzero()[0]):
            self.point[pinned] = points(*np.array(spots, float)[pinned].T)
            if len(to_place := pinned[self.area[pinned] == NO_AREA]):
                self.area[to_place] = filled(kilometres(self.point[to_place], market.area_point), np.inf).argmin(1)
        self.km = kilometres(self.point, market.point)  # (requests, restaurants), and NaN where unknown.
        self.is_located = ~np.isnan(self.point[:, 0])

    def _read_signals(self, market: Market, row: int, request: Request, stored: list[dict[str, Any]]) -> None:
        if not (stored or request.recent_opens or request.recent_searches or request.recent_skips):
            return
        catalogue = market.catalogue
        opens = zip(request.recent_opens, chain(request.recent_open_seconds, repeat(None)), strict=False)
        sessions: dict[str, tuple[Array, list[tuple[str, float | None]]]] = {
            "open": (self.opened, list(opens)),
            "search": (self.searched, [(text, None) for text in request.recent_searches]),
            "skip": (self.skipped, [(text, None) for text in request.recent_skips]),
        }
        for kind, (strength, session) in sessions.items():
            signals = [(subject, seconds, 1.0) for subject, seconds in reversed(session)]
            signals += [
                (signal["subject"], signal["seconds"], _STORED_SIGNAL) for signal in stored if signal["kind"] == kind
            ]
            for age, (subject, seconds, freshness) in enumerate(signals[:_MAX_SIGNALS]):
                weight = freshness * _FADE**age
                if kind != "search" and subject in catalogue.index:
                    dwell = 1 if seconds is None else log1p(min(max(seconds, 0), 120)) / log1p(_USUAL_SECONDS)
                    strength[row, catalogue.index[subject]] += weight * dwell
                    if kind == "open":
                        self.opens[row, age], self.open_weight[row, age] = catalogue.index[subject], weight * dwell
                        self.is_just_opened[row, age] = age < len(session)
                        self.just_opened[row, catalogue.index[subject]] += weight * dwell * (age < len(session))
                elif kind != "open" and (fit := catalogue.about(subject)).any():
                    strength[row] += weight * fit
                else:
                    continue
                self.signal_count[row] += weight
        if request.recent_searches:
            self.asked_for[row] = catalogue.search.answers(request.recent_searches[-1])


class _Declared:
    """What the user told us. The request's answer wins over the stored one."""

    def __init__(self, request: Request, profile: dict[str, Any]) -> None:
        stored_favourites = profile.get("favourite_cuisines")
        self.diet: str | None = request.diet or profile.get("diet")
        self.gender: str | None = request.gender.lower() if request.gender else profile.get("gender")
        self.birth_year: int | None = request.birth_year or profile.get("birth_year")
        self.favourites = request.favourite_cuisines or (stored_favourites.split(",") if stored_favourites else [])

    def cohorts(self, year: int) -> tuple[str, str, str]:
        """Named as in sql/market/cohorts.sql. The age bands are under 25, 25-34, 35-44, and 45 or over."""
        band = min(3, max(0, (year - self.birth_year - 15) // 10)) if self.birth_year else None
        return f"gender={self.gender}", f"diet={self.diet}", f"age={band}"
