"""Replays past orders as requests, through the same code that serves feeds."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from firstbite.aggregate.vantages import build_markets, fetch_markets
from firstbite.engines import Engine
from firstbite.features.arrays import Array
from firstbite.features.catalogue import Catalogue
from firstbite.features.columns import Columns, columns
from firstbite.features.evidence import Evidence, gather_evidence
from firstbite.features.market import Market
from firstbite.features.people import People, RowsByUser
from firstbite.features.request import Request
from firstbite.features.shoppers import Shoppers, in_batches
from firstbite.features.shortlist import Shortlist, eligible, shortlist
from firstbite.learn.plan import Window
from firstbite.scorers.model import Scorers
from firstbite.scorers.weights import Weights

_USERS_A_CHOICE = 25  # The users whose orders the embeddings learn from, for each example.
_FIELDS = {"order": "recent_orders", "open": "recent_opens", "search": "recent_searches", "skip": "recent_skips"}
_BLANK = Request(request_id="-", city="-", at=datetime(2000, 1, 1))  # Copying it skips checks that the log has passed.


@dataclass(frozen=True)
class Choice:
    request: Request
    chosen: str
    cards: dict[str, float]  # What was on screen, with the attention that its position gets. Empty with no view.


Batches = Iterator[tuple[Shoppers, Sequence[Choice]]]


@dataclass(frozen=True)
class Scene:
    """A window, and the city as its vantage saw it."""

    window: Window
    market: Market
    orders: sparse.csr_array  # (users, restaurants)


@dataclass(frozen=True)
class Examples:
    """A batch of choices from one window. Arrays are (choices, places)."""

    window: Window
    market: Market
    evidence: Evidence
    columns: Columns
    is_rival: Array  # Where a view is known, only its cards were on offer.
    is_chosen: Array  # All false where the shortlist missed the order.
    attention: Array  # The log of it, or 0 with no view.

    @property
    def usable(self) -> Array:
        """The choices that say anything: the order is among at least two rivals."""
        return np.asarray(self.is_chosen.any(1) & (self.is_rival.sum(1) > 1))


def replay(
    engine: Engine,
    windows: Sequence[Window],
    catalogues: Mapping[str, Catalogue],
    skipped: Collection[tuple[str, date]],
) -> Iterator[tuple[Scene, Batches]]:
    """Each window's scene, with its sampled orders in batches."""
    build_markets(engine, [window.vantage for window in windows], skipped)
    engine.put(
        "windows",
        {"vantage": int, "last_day": date, "quota": int, "salt": str, "users": int},
        [
            (
                n,
                window.last_day,
                window.quota,
                f"{window.is_cold} {window.vantage.first_day}",
                _USERS_A_CHOICE * window.quota,
            )
            for n, window in enumerate(windows)
        ],
    )
    engine.build("market/profiles", "learn/choices", "learn/choice_events", "learn/known_users")
    tables = fetch_markets(engine, len(windows), "known_users")
    choices, events = engine.split("choices"), engine.split("choice_events")
    profiles = RowsByUser(engine.fetch("SELECT * FROM profiles SEMI JOIN choices USING (user_id)").combine_chunks())
    for n, window in enumerate(windows):
        market = Market(catalogues[window.vantage.city], window.vantage.last_day, tables[n])
        if market.is_present.any():
            people = People(market, profiles, tables[n])
            yield (
                Scene(window, market, _orders(market, people)),
                _batches(market, people, _choices(choices[n], events[n])),
            )


def _orders(market: Market, people: People) -> sparse.csr_array:
    starts, restaurants = people.histories.starts, people.restaurant[:-1]
    orders = sparse.csr_array(
        (np.ones(len(restaurants)), restaurants.copy(), starts.copy()), (len(starts) - 1, len(market.catalogue))
    )
    orders.sum_duplicates()
    return orders


def _batches(market: Market, people: People, choices: Iterator[Choice]) -> Batches:
    # Users with histories of a length share a batch, which saves padding.
    for batch in in_batches(sorted(choices, key=lambda one: len(people.histories.span(one.request.user_id))), market):
        yield Shoppers(market, people, [choice.request for choice in batch]), batch


def _choices(choices: pa.Table, events: pa.Table) -> Iterator[Choice]:
    by_choice: dict[int, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for event in events.drop_columns("happened_at").to_pylist():
        by_choice[event["choice"]][event["kind"]].append(event)
    for row in choices.drop_columns("signals_until").to_pylist():
        own = by_choice[row["choice"]]
        fields = {name: row[name] for name in ("city", "user_id", "area", "lat", "lon")}
        fields |= {"request_id": row["order_id"], "at": row["asked_at"].replace(tzinfo=UTC)}
        if own:
            fields |= {field: [event["subject"] for event in own[kind]] for kind, field in _FIELDS.items()}
            fields["recent_open_seconds"] = [event["amount"] for event in own["open"]]
        cards = {event["subject"]: event["amount"] for event in own["card"]}
        yield Choice(_BLANK.model_copy(update=fields), row["restaurant_id"], cards)


def offer(
    market: Market, shoppers: Shoppers, choices: Sequence[Choice], allowed: Array
) -> tuple[Shortlist, Array, Array]:
    """The shortlist; and as (choices, restaurants), those that were on offer, and the log of their attention.

    The cards join the usual shortlist, so that features which compare rivals mean what they do in serving.
    """
    attention = np.zeros(allowed.shape, np.float32)
    for row, choice in enumerate(choices):
        attention[row, [market.catalogue.index[card] for card in choice.cards]] = list(choice.cards.values())
    is_card = attention > 0
    on_offer = allowed & (is_card | ~is_card.any(1, keepdims=True))
    return shortlist(market, shoppers, allowed, required=is_card), on_offer, np.log(np.where(is_card, attention, 1))


def make_examples(scene: Scene, shoppers: Shoppers, choices: Sequence[Choice]) -> Examples:
    market, index = scene.market, scene.market.catalogue.index
    picks, on_offer, attention = offer(market, shoppers, choices, eligible(market, shoppers))
    is_rival, attention = picks.of(on_offer), picks.of(attention)
    is_chosen = is_rival & (picks.restaurant == np.array([[index[choice.chosen]] for choice in choices]))
    found = {name: values.astype(np.float32) for name, values in columns(market, shoppers, picks).items()}
    evidence = gather_evidence(market, shoppers, picks)
    return Examples(scene.window, market, evidence, found, is_rival, is_chosen, attention)


def add_scores(parts: Mapping[str, Weights], batches: Sequence[Examples]) -> list[Examples]:
    scorers = {market: Scorers(parts, market) for market in dict.fromkeys(batch.market for batch in batches)}
    return [replace(batch, columns=scorers[batch.market].extend(batch.evidence, batch.columns)) for batch in batches]
