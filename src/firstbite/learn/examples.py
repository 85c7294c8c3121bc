"""Replays past orders as requests, through the same code that serves feeds."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import scipy  # Each of its parts loads on first use.

from firstbite.aggregate.markets import MarketFitter
from firstbite.aggregate.snapshots import build_markets, build_people, fetch_sums
from firstbite.engines import Engine
from firstbite.features.arrays import Array, Columns, numbers, places
from firstbite.features.catalogue import Catalogue
from firstbite.features.columns import columns
from firstbite.features.evidence import Evidence, gather_evidence
from firstbite.features.market import Market
from firstbite.features.request import Request
from firstbite.features.request_batch import RequestBatch, in_batches
from firstbite.features.shortlist import Shortlist, eligible, rough_scores, shortlist
from firstbite.features.user_store import RowsByUser, UserStore
from firstbite.learn.declared import DeclaredHistory
from firstbite.learn.plan import Window
from firstbite.scorers.model import Scorers
from firstbite.scorers.weights import Weights

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_USERS_A_CHOICE = 25  # The users whose orders the embeddings learn from, for each example.
_FEWEST_COLD_CHOICES = 10
_FIELDS = {"order": "recent_orders", "open": "recent_opens", "search": "recent_searches", "skip": "recent_skips"}
_BLANK = Request(request_id="-", city="-", at=datetime(2000, 1, 1))  # Copying it skips checks that the log has passed.


@dataclass(frozen=True)
class Choice:
    request: Request
    chosen: str
    customer: str
    cards: dict[str, float]  # What was on screen, with the attention that its position gets. Empty with no view.
    closed: frozenset[str]  # The restaurants that were closed that day.


Batches = Iterator[tuple[RequestBatch, Sequence[Choice]]]


@dataclass(frozen=True)
class Scene:
    """A window, and the city as its snapshot saw it."""

    window: Window
    market: Market
    orders: csr_array  # (users, restaurants)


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
    customers: Sequence[str]

    @property
    def usable(self) -> Array:
        """The choices that say anything: the order is among at least two rivals."""
        return np.asarray(self.is_chosen.any(1) & (self.is_rival.sum(1) > 1))


def replay(
    engine: Engine,
    windows: Sequence[Window],
    catalogues: Mapping[str, Catalogue],
    skipped: Collection[tuple[str, date]],
    fitter: MarketFitter,
) -> Iterator[Callable[[], tuple[Scene, Batches]]]:
    """For each window, what gives its scene and its sampled orders in batches. That needs no engine."""
    build_markets(engine, [window.snapshot for window in windows], skipped)
    engine.put(
        "windows",
        {"snapshot": int, "last_day": date, "quota": int, "salt": str, "users": int, "takes_views": bool},
        [
            (
                n,
                window.last_day,
                window.quota,
                f"{window.is_cold} {window.snapshot.first_day}",
                _USERS_A_CHOICE * window.quota,
                window.takes_views,
            )
            for n, window in enumerate(windows)
        ],
    )
    engine.build("market/profiles", "learn/choices", "learn/choice_events", "learn/regulars", "learn/closed_rivals")
    build_people(engine, "learn/askers")
    sums = fetch_sums(engine, len(windows))
    choices, events, regulars = (engine.split(name) for name in ("choices", "choice_events", "regulars"))
    closed = engine.split("closed_rivals")
    declared = "(SELECT c.snapshot, c.asker, p.* FROM choices AS c INNER JOIN profiles AS p ON c.user_id = p.user_id)"
    profiles = engine.split(declared)

    def stage(n: int, window: Window) -> tuple[Scene, Batches]:
        snapshot = window.snapshot
        catalogue = catalogues[snapshot.city]
        tables, market = fitter.fit(catalogue, sums[n], snapshot.last_day, window.pretended_launch)
        declared = profiles[n].drop_columns("user_id").rename_columns({"asker": "user_id"})
        user_store = UserStore(market, RowsByUser(declared), tables)
        return Scene(window, market, _orders(market, regulars[n])), _batches(
            market, user_store, _choices(choices[n], events[n], closed[n])
        )

    # Where nearly every order follows a view, a cold window has too few left to be worth fitting its market.
    wanted = (n for n, window in enumerate(windows) if window.takes_views or len(choices[n]) >= _FEWEST_COLD_CHOICES)
    return (partial(stage, n, windows[n]) for n in wanted if len(sums[n]["restaurant_stats"]))


def _orders(market: Market, regulars: pa.Table) -> scipy.sparse.csr_array:
    at = numbers(regulars, "customer").astype(int), places(regulars, "restaurant_id", market.catalogue.index)
    return scipy.sparse.csr_array((numbers(regulars, "orders"), at), (at[0].max(initial=0) + 1, len(market.catalogue)))


def _batches(market: Market, user_store: UserStore, choices: Iterator[Choice]) -> Batches:
    # Users with histories of a length share a batch, which saves padding.
    for batch in in_batches(
        sorted(choices, key=lambda choice: len(user_store.histories.span(choice.request.user_id))), market
    ):
        yield RequestBatch(market, user_store, [choice.request for choice in batch], replayed=True), batch


def _choices(choices: pa.Table, events: pa.Table, closed: pa.Table) -> Iterator[Choice]:
    """Each is asked by a user of its own, named after the order, whose history ends the night before."""
    by_asker: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for event in events.drop_columns("happened_at").to_pylist():
        by_asker[event["asker"]][event["kind"]].append(event)
    by_day = closed.group_by("day").aggregate([("restaurant_id", "list")]).to_pylist()
    closed_on = {row["day"]: frozenset(row["restaurant_id_list"]) for row in by_day}
    for row in choices.to_pylist():
        asked = by_asker[row["asker"]]
        fields = {name: row[name] for name in ("city", "area", "lat", "lon")}
        fields |= {"request_id": row["asker"], "user_id": row["asker"], "at": row["asked_at"].replace(tzinfo=UTC)}
        if asked:
            fields |= {field: [event["subject"] for event in asked[kind]] for kind, field in _FIELDS.items()}
            fields["recent_open_seconds"] = [event["amount"] for event in asked["open"]]
        cards = {event["subject"]: event["amount"] for event in asked["card"]}
        request, customer = _BLANK.model_copy(update=fields), row["user_id"] or row["asker"]
        yield Choice(request, row["restaurant_id"], customer, cards, closed_on.get(row["day"], frozenset()))


def offer(
    market: Market, request_batch: RequestBatch, choices: Sequence[Choice], allowed: Array
) -> tuple[Shortlist, Array, Array]:
    """The shortlist; and as (choices, restaurants), those that were on offer, and the log of their attention.

    The cards join the usual shortlist, so that features which compare rivals mean what they do in serving.
    """
    is_closed = {closed: market.catalogue.mask(closed) for closed in {choice.closed for choice in choices}}
    allowed = allowed & ~np.stack([is_closed[choice.closed] for choice in choices])
    attention = np.zeros(allowed.shape, np.float32)
    for row, choice in enumerate(choices):
        for card, shown in choice.cards.items():
            if card in market.catalogue.index:
                attention[row, market.catalogue.index[card]] = shown
    is_card = attention > 0
    on_offer = allowed & (is_card | ~is_card.any(1, keepdims=True))
    picks = shortlist(market, request_batch, allowed, rough_scores(market, request_batch), is_card)
    return picks, on_offer, np.log(np.where(is_card, attention, 1))


def make_examples(
    scene: Scene, request_batch: RequestBatch, choices: Sequence[Choice], declared: DeclaredHistory
) -> Examples:
    market, index = scene.market, scene.market.catalogue.index
    picks, on_offer, attention = offer(market, request_batch, choices, eligible(market, request_batch))
    is_rival, attention = picks.of(on_offer), picks.of(attention)
    is_chosen = is_rival & (picks.restaurant == np.array([[index[choice.chosen]] for choice in choices]))
    # With no view, the open that led to the order was left out, so those that remain seem to lead nowhere. Such an
    # order says which of the places just opened wins, or which of the others, and nothing about one against the other.
    is_opened = picks.of(request_batch.just_opened) > 0
    is_rival &= (is_opened == (is_opened & is_chosen).any(1, keepdims=True)) | np.array(
        [[bool(choice.cards)] for choice in choices]
    )
    features = {name: values.astype(np.float32) for name, values in columns(market, request_batch, picks).items()}
    features |= declared.columns(scene.window.snapshot.city, request_batch, picks)
    evidence = gather_evidence(market, request_batch, picks).kept()
    return Examples(
        scene.window,
        market,
        evidence,
        features,
        is_rival,
        is_chosen,
        attention,
        [choice.customer for choice in choices],
    )


def add_scores(parts: Mapping[str, Weights], batches: Sequence[Examples]) -> list[Examples]:
    scorers = {market: Scorers(parts, market) for market in dict.fromkeys(batch.market for batch in batches)}
    return [replace(batch, columns=scorers[batch.market].extend(batch.evidence, batch.columns)) for batch in batches]
