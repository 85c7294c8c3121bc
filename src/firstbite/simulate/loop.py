"""A town in a closed loop: what its feed shows decides who taps, who orders and who never comes back."""

from dataclasses import dataclass
from datetime import date
from typing import Protocol

import numpy as np
import pandas as pd

from firstbite.features.arrays import Array
from firstbite.simulate.visits import NO_CARD, Logs, Visits, dwell
from firstbite.simulate.world import World

# Collaborative filtering sells more than big names alone. This brings the older towns back to 6 orders in 100 visits.
_READINESS = 0.4
_GOOD_ENOUGH = 0.04  # The odds of an order at which a first feed keeps half of those who ordered nothing.
_TAPS_AN_ORDER = 3
_USUAL_DELAY_MINUTES, _USUAL_RATING_HOURS, _CANCELLING_MINUTES = 8, 6, 15


@dataclass(frozen=True)
class Shown:
    cards: Array  # (visits, CARDS)
    impressions: pd.DataFrame


class Policy(Protocol):
    def show(self, visits: Visits, is_here: Array) -> Shown:
        """Feeds for the visits of those who are still here."""

    def learn(self, day: date, logs: Logs) -> None:
        """The night after a day."""


class ClosedLoop:
    def __init__(self, world: World, policy: Policy) -> None:
        self.world, self.policy = world, policy
        self.has_left = np.zeros(len(world.users), bool)
        self._regulars = np.full(len(world.users), -1)
        self._random = world.random.spawn(1)[0]
        self._unsent: pd.DataFrame | None = None

    def live(self, day: date) -> Logs:
        """A day and its night. Those who have left still roll their dice, so that everyone else's stay the same."""
        visits = Visits(self.world, day, self._regulars, _READINESS)
        is_here = ~self.has_left[visits.people]
        shown = self.policy.show(visits, is_here)
        orders = visits.order(shown.cards)

        is_first = self.world.joined[visits.people] == np.datetime64(day)
        is_let_down = self._random.random(len(is_here)) < _GOOD_ENOUGH / (
            _GOOD_ENOUGH + visits.odds(shown.cards).sum(1)
        )
        self.has_left[visits.people[is_first & is_let_down & ~visits.rows.index.isin(orders.index)]] = True

        actions = pd.concat([visits.actions, self._taps(visits, shown.cards, orders)])
        logs = {
            "impressions": shown.impressions,
            "orders": self._export(visits, orders[is_here[orders.index]]),
            "actions": actions[is_here[actions.index]],
        }
        self.policy.learn(day, logs)
        return logs

    def _taps(self, visits: Visits, cards: Array, orders: pd.DataFrame) -> pd.DataFrame:
        """People open the card that they order from, and others that tempt them."""
        ordered_from = orders.restaurant_id[orders.request_id.notna()].reindex(visits.rows.index, fill_value="")
        is_ordered = (cards != NO_CARD) & (self.world.ids[cards] == ordered_from.to_numpy()[:, None])
        is_tempted = self._random.random(cards.shape) < -np.expm1(-_TAPS_AN_ORDER * visits.odds(cards))
        seconds = dwell(np.take_along_axis(visits.liking, cards, 1), self._random)
        row, place = np.nonzero(is_ordered | is_tempted)
        return visits.rows.iloc[row][["user_id"]].assign(
            acted_at=visits.at[row] + pd.to_timedelta(5 * (place + 1), "s"),
            kind="open",
            restaurant_id=self.world.ids[cards[row, place]],
            seconds=seconds[row, place],
        )

    def _export(self, visits: Visits, orders: pd.DataFrame) -> pd.DataFrame:
        """An order comes a while after its view, and its cancellation or rating later still, as a second copy.

        Returns the copies written by midnight, earlier days' included.
        """
        waits = self._random.lognormal(0, 1, (2, len(visits.rows)))[:, orders.index]
        ordered_at = visits.at[orders.index] + _minutes(1 + _USUAL_DELAY_MINUTES * waits[0])
        is_cancelled = (orders.status == "cancelled").to_numpy()
        updated_at = ordered_at + _minutes(
            np.where(is_cancelled, _CANCELLING_MINUTES, 30 + 60 * _USUAL_RATING_HOURS * waits[1])
        )
        placed = orders.assign(ordered_at=ordered_at, updated_at=ordered_at, status="delivered", rating=np.nan)
        updated = orders.assign(ordered_at=ordered_at, updated_at=updated_at)[is_cancelled | orders.rating.notna()]
        copies = pd.concat([self._unsent, placed, updated], ignore_index=True)
        is_written = (copies.updated_at.dt.date <= visits.day).to_numpy(bool)
        self._unsent = copies[~is_written]
        return copies[is_written]


def _minutes(minutes: Array) -> pd.TimedeltaIndex:
    return pd.to_timedelta((60 * minutes).astype(int), "s")
