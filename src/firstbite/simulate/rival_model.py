"""The rival's model: one logistic regression over all cities, of whether a person takes up a restaurant."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from firstbite.simulate.rival_features import Array, CityRecord, Requests
from firstbite.simulate.rival_fit import fit

# Tuned on seed 100, which no reported figure uses.
_SPREADS = {"restaurant": 0.5, "city": 0.5, "area": 0.3, "meal": 0.7, "age": 0.4, "feature": 1.0, "control": 5.0}
_TEMPER = 0.25  # The draw's width, as a part of the posterior's.
_STARTER_LIFT = 0.7  # In log odds, until the logs say otherwise.
_PASSED_OVER = 15  # The restaurants sampled to stand against one that a person found alone.
_KEPT = 0.4  # Of the cards that nobody took up, for speed. They count for the rest.
_LOCAL = ("restaurant", "city", "area")  # Every other weight is shared by all cities.
_MOST_WEIGHTS = 2_000


class RivalModel:
    def __init__(self, cities: Sequence[CityRecord], seed: int) -> None:
        self._cities, self._random = cities, np.random.default_rng(seed)
        self._blocks: dict[tuple[str, str], slice] = {}
        self._weights: Array = np.zeros(_MOST_WEIGHTS)
        self._spread: Array = np.ones(_MOST_WEIGHTS)
        self._prior_mean, self._prior_spread = self._weights.copy(), self._spread.copy()
        self._prior_mean[self._block("feature", "starter", 1)] = _STARTER_LIFT
        self._controls = self._block("control", "", 3)  # A card, its log position, and a find.
        self._reputation = self._block("feature", "reputation", 2)
        self._rows: list[sparse.csr_array] = []
        self._labels: list[Array] = []  # Whether each row was taken up, its worth, and its restaurant's weight.

    def _block(self, kind: str, owner: str, size: int) -> slice:
        """Where some weights lie. They get their place on first use."""
        if (kind, owner) not in self._blocks:
            start = max((block.stop for block in self._blocks.values()), default=0)
            block = self._blocks[kind, owner] = slice(start, start + size)
            self._prior_spread[block] = self._spread[block] = _SPREADS[kind]
        return self._blocks[kind, owner]

    def _own(self, city: CityRecord) -> slice:
        return self._block("restaurant", city.name, len(city.ids))

    def _terms(self, city: CityRecord, requests: Requests, row: Array, place: Array) -> Iterator[tuple[Array, Array]]:
        """For each term of the cards' log odds, which weight it takes and what multiplies that."""
        features, effects = city.describe(requests, row, place)
        for name, values in features.items():
            yield np.array(self._block("feature", name, 1).start), values
        for kind, effect in effects.items():
            start = self._block(kind, city.name if kind in _LOCAL else "", effect.size).start
            yield from zip(effect.levels.T + start, effect.amounts.T, strict=True)

    def scores(self, city: CityRecord, requests: Requests) -> Array:
        """(requests, restaurants): log odds, with a fresh draw of each restaurant's effect for each request."""
        row, place = requests.allowed.nonzero()
        scores = self._random.normal(0, _TEMPER * self._spread[self._own(city)], requests.allowed.shape)
        scores[row, place] += sum(self._weights[at] * values for at, values in self._terms(city, requests, row, place))
        return np.asarray(scores + city.reputation @ self._weights[self._reputation])

    def observe(self, city: CityRecord, requests: Requests, logs: Mapping[str, pd.DataFrame]) -> None:
        """Turns a day into examples, with each person as they stood that morning."""
        self._add_cards(city, requests, logs)
        self._add_finds(city, requests)
        city.remember(logs["orders"], logs["actions"])

    def _add_cards(self, city: CityRecord, requests: Requests, logs: Mapping[str, pd.DataFrame]) -> None:
        cards, orders = logs["impressions"], logs["orders"]
        opens = logs["actions"].query("kind == 'open'").merge(cards, on=["user_id", "restaurant_id"])
        keys = ["request_id", "restaurant_id"]
        is_opened, is_ordered = (
            pd.MultiIndex.from_frame(cards[keys]).isin(pd.MultiIndex.from_frame(events[keys]))
            for events in (opens[opens.acted_at > opens.shown_at], orders.dropna(subset="request_id"))
        )
        is_taken = is_opened | is_ordered
        kept = is_taken | (self._random.random(len(cards)) < _KEPT)
        cards, worth = cards[kept], np.where(is_taken, 1, 1 / _KEPT)[kept]
        row = pd.Index(requests.rows.request_id).get_indexer(cards.request_id)
        controls = np.column_stack([np.ones(len(row)), np.log(cards.position) - 1, np.zeros(len(row))])
        self._add(city, requests, row, city.ids.get_indexer(cards.restaurant_id), controls, is_taken[kept], worth)

    def _add_finds(self, city: CityRecord, requests: Requests) -> None:
        """An open before the feed is a choice among all the allowed restaurants, which no ranking has biased."""
        is_open = requests.taps.kind == "open"
        finds = requests.taps[is_open]
        allowed = requests.allowed[finds.index]
        nth = self._random.random((len(finds), _PASSED_OVER)) * allowed.sum(1, keepdims=True)
        others = (allowed.cumsum(1)[:, None] <= nth[..., None]).sum(2)
        place = np.column_stack([city.ids.get_indexer(finds.restaurant_id), others]).ravel()
        row, is_taken = finds.index.to_numpy().repeat(1 + _PASSED_OVER), np.arange(len(place)) % (1 + _PASSED_OVER) == 0
        before = replace(requests, taps=requests.taps[~is_open])  # Or the open would predict itself.
        self._add(city, before, row, place, np.tile([0, 0, 1], (len(row), 1)), is_taken, np.ones(len(row)))

    def _add(
        self, city: CityRecord, requests: Requests, row: Array, place: Array, controls: Array, *labels: Array
    ) -> None:
        terms: list[tuple[Array | int, Array]] = [*self._terms(city, requests, row, place)]
        terms += enumerate(controls.T, self._controls.start)
        at = np.concatenate([np.broadcast_to(at, len(row)) for at, _ in terms], dtype=np.int32)
        card = np.tile(np.arange(len(row), dtype=np.int32), len(terms))
        values = np.concatenate([values for _, values in terms], dtype=float)
        is_set = values != 0
        self._rows.append(sparse.csr_array((values[is_set], (card[is_set], at[is_set])), (len(row), _MOST_WEIGHTS)))
        self._labels.append(np.stack([*labels, self._own(city).start + place]))

    def refit(self) -> None:
        """Old examples get tonight's reputations, which say what each restaurant has been all along."""
        is_taken, worth, restaurant = np.hstack(self._labels)
        reputations = sparse.lil_array((_MOST_WEIGHTS, _MOST_WEIGHTS))
        for city in self._cities:
            reputations[self._own(city), self._reputation] = city.reputation
        self._rows = [sparse.vstack(self._rows, "csr")]
        rows = self._rows[0] + reputations.tocsr()[restaurant.astype(int)]
        self._weights, self._spread = fit(rows, is_taken, worth, self._prior_mean, self._prior_spread, self._weights)
