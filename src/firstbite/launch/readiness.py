"""The checks behind a go or no-go, each with its verdict in plain words."""

from collections.abc import Sequence
from datetime import date
from itertools import product
from typing import NamedTuple

import numpy as np

from firstbite.client.release import Release
from firstbite.features.arrays import Array, kilometres
from firstbite.launch.checks import Check, Verdict
from firstbite.launch.forecast import Forecast
from firstbite.launch.habits import Habits
from firstbite.launch.portability import Transfer
from firstbite.store.runs import CityOutcome, Counts

_THIN = 5  # Fewer restaurants than this is hardly a feed.
_MOST_THIN_CELLS = 0.5
_OPEN_ENOUGH = 1 / 3  # Of a meal's orders. One that opens at 10:30 does not serve breakfast.
_ENOUGH_COVERAGE = 0.9
_LISTED = 20


class Reach(NamedTuple):
    """Which restaurants can take an order on the launch day."""

    is_trading: Array
    delivers: Array  # (areas, restaurants), and only those that are trading.
    is_open: Array  # (restaurants, meals)

    @classmethod
    def of(cls, release: Release, day: date, habits: Habits) -> Reach:
        market, catalogue = release.market, release.market.catalogue
        end = catalogue.end_of(day)
        is_trading = (catalogue.listed_at < end) & (catalogue.closed_at >= end)
        delivers = ~(kilometres(market.area_point, catalogue.point) > catalogue.range_km) & is_trading
        demand = habits.hours[:, None] * (catalogue.meal_of_hour[:, None] == np.arange(len(catalogue.meals)))
        return cls(is_trading, delivers, catalogue.open_share(np.arange(24)) @ (demand / demand.sum(0)) >= _OPEN_ENOUGH)


def buildable(outcome: CityOutcome, restaurants: Counts) -> Check:
    title = "Can a release be built?"
    if outcome.blocking:
        return Check(
            title, "fail", "No. The nightly run would be blocked:", [failure.message for failure in outcome.blocking]
        )
    if faults := [str(finding) for finding in (*restaurants.reasons, *restaurants.warnings)]:
        return Check(title, "warn", "Yes, but some restaurants' rows have faults:", faults)
    return Check(title, "pass", "Yes.")


def portability(older_cities: Sequence[str], transfers: Sequence[Transfer]) -> Check:
    title = "Does the ranker work in a city that it has never seen?"
    if len(older_cities) == 1:
        summary = (
            f"This cannot be tested: {older_cities[0]} is the only older city, so there is no other to learn from."
        )
        return Check(title, "warn", summary)
    if not transfers:
        summary = "No older city has orders enough to test on. Feeds start from distance and your starter lists."
        return Check(title, "warn", summary)
    summary = "Yes. In no older city is it clearly behind showing the nearest restaurants first."
    if behind := [transfer.city for transfer in transfers if transfer.is_behind_nearest]:
        summary = f"No. In {', '.join(behind)} it does worse than showing the nearest first. Tell the data team."
    note = (
        "Each of these cities is treated as new: its history is hidden, and we score how high people's first orders "
        "stood in their feed (NDCG@10: 1 is always first, 0 is never in the first ten)."
    )
    header = ["City", "Orders", "Learned elsewhere", "Nearest first"]
    rows = [
        [city, f"{orders:,}", f"{portable:.3f}", f"{nearest:.3f}"] for city, orders, portable, nearest, _ in transfers
    ]
    flagged = {(row, 2) for row, transfer in enumerate(transfers) if transfer.is_behind_nearest}
    return Check(title, "fail" if behind else "pass", summary, (), header, rows, flagged, note=note)


def diets(release: Release) -> Check:
    unknown = release.market.catalogue.has_unknown_diet
    title, summary = (
        "Do we know which restaurants suit vegetarians?",
        f"{unknown.sum():,} of {len(unknown):,} have no diet.",
    )
    if unknown.mean() <= 0.1:
        return Check(title, "pass", f"Yes. {summary}")
    remedy = "Vegetarians see those last. Fill in the diet column of the restaurants table: veg, mixed or non_veg."
    return Check(title, "fail" if unknown.mean() > 0.5 else "warn", f"{summary} {remedy}")


def supply(release: Release, reach: Reach) -> Check:
    market, catalogue = release.market, release.market.catalogue
    reaches, is_open = reach.delivers, reach.is_open.astype(int)
    is_for_veg = ~(catalogue.is_non_veg | catalogue.has_unknown_diet)
    counts = np.stack([reaches @ is_open, (reaches & is_for_veg) @ is_open], axis=2).reshape(len(reaches), -1)
    thin = counts < _THIN
    header = ["Area", *(f"{meal}, {diet}" for meal, diet in product(catalogue.meals, ("all", "veg")))]
    rows = [[name or "Whole city", *by_meal] for name, by_meal in zip(market.area_names, counts.tolist(), strict=True)]
    verdict: Verdict = "fail" if thin.mean() >= _MOST_THIN_CELLS else "warn" if thin.any() else "pass"
    summary = f"Yes. Every area has at least {_THIN} restaurants for each meal and diet."
    if thin.any():
        summary = (
            f"{thin.sum()} of {thin.size} combinations of area, meal and diet have fewer than {_THIN} restaurants, and "
            f"{(counts == 0).sum()} have none. Sign up more there, or check their diets, hours and range."
        )
    gaps = {
        "have no opening hours that can be read, and count as always open": sum(
            r.open_minutes is None for r in catalogue.restaurants
        ),
        "have no location or delivery range, and count in every area": np.sum(
            ~np.isfinite(catalogue.range_km + catalogue.point[:, 0])
        ),
    }
    details = [f"{count:,} restaurants {gap}." for gap, count in gaps.items() if count]
    flagged = {(row, column + 1) for row, column in np.argwhere(thin).tolist()}
    return Check("Is there enough to order from?", verdict, summary, details, header, rows, flagged)


def starter_coverage(release: Release, day: date, reach: Reach, mistakes: Sequence[str]) -> Check:
    title, market = "Are the starter lists ready?", release.market
    if mistakes:
        return Check(title, "fail", "No. The sheet is not used until these are put right:", mistakes)
    areas, meals = range(1, len(market.area_names)) or range(1), market.catalogue.meals
    named = [market.catalogue.mask(row.restaurant_ids) for row in release.starters.lists.rows]
    has_list, counts = np.zeros((2, len(areas), len(meals)), int)
    idle: dict[int, list[int]] = {}  # The rows that help in none of their areas and meals, with those meals.
    used: set[int] = set()
    for (line, area), meal in product(enumerate(areas), meals.values()):
        available, shown = reach.delivers[area] & reach.is_open[:, meal], np.zeros(len(market.catalogue), bool)
        for row in release.starters.rows_in_force(area, meal, day):
            has_list[line, meal] = 1
            shown |= named[row] & available
            if (named[row] & available).any():
                used.add(row)
            else:
                idle.setdefault(row, []).append(meal)
        counts[line, meal] = shown.sum()
    if not has_list.any():
        remedy = "Write them under Starter lists in the console."
        return Check(title, "warn", f"There are none for the launch day. {remedy}")

    summary = (
        f"{np.count_nonzero(counts)} of {counts.size} combinations of area and meal have a list that can be shown."
    )
    if empty := int(np.sum(has_list & (counts == 0))):
        summary += f" In {empty} more, every listed restaurant is shut, too far away or not trading yet."
    details = [_why_idle(release, row, named[row], reach, idle[row]) for row in sorted(idle.keys() - used)]
    if details:
        summary += " Replace these rows, or correct the restaurants' listings:"
    verdict: Verdict = "fail" if 2 * empty > has_list.sum() else "pass" if counts.all() and not details else "warn"
    rows = [
        [
            market.area_names[area] or "Whole city",
            *np.where(has_list[line], counts[line].astype(str), "No list").tolist(),
        ]
        for line, area in enumerate(areas)
    ]
    flagged = {(row, column + 1) for row, column in np.argwhere(counts == 0).tolist()}
    details = [*details[:_LISTED], *[f"And {len(details) - _LISTED:,} more."] * (len(details) > _LISTED)]
    note = "The table counts the listed restaurants that are open and deliver there."
    return Check(title, verdict, summary, details, ["Area", *meals], rows, flagged, note=note)


def _why_idle(release: Release, number: int, named: Array, reach: Reach, meals: list[int]) -> str:
    row, catalogue = release.starters.lists.rows[number], release.market.catalogue
    names = [catalogue.restaurants[at].name or catalogue.ids[at] for at in np.flatnonzero(named).tolist()]
    who = names[0] if len(names) == 1 else f"each of the {len(names):,} restaurants that fit the row"
    if not (named & reach.is_trading).any():
        who, why = who if names else "the restaurant", "is not trading on the launch day"
    elif not reach.is_open[named & reach.is_trading][:, meals].any():
        why = "is shut for most of that meal" if row.meal else "is shut for most of every meal"
    else:
        why = "does not deliver there" if len(names) == 1 else "is shut or does not deliver there"
    return f"{row.area or 'Every area'}, {row.meal or 'every meal'}: {who} {why}."


def view_floor(release: Release, day: date, habits: Habits, daily_visits: int | None) -> Check:
    plan, new = release.manifest.city.exploration, len(release.explorer.newcomers)
    title = f"Can each new restaurant get {plan.floor_views} views in {plan.floor_days} days?"
    if not new:
        return Check(title, "pass", "No restaurant is new.")
    forecast = Forecast(release, day, habits)
    visits = forecast.visits_needed(_ENOUGH_COVERAGE)
    needed = f"Nine in ten of the {new:,} get there with about {visits or 0:,} visits a day."
    if not visits:
        needed = "No number of visits gets nine in ten there. Correct the restaurants' hours, or ask for exploration."
    source = "as in the older cities" if habits.has_views else "since there is no impression log to go by"
    note = (
        "This is a forecast, from feeds built for made-up visitors. It takes it that a visitor sees "
        f"{habits.depth.sum():.0f} restaurants, {source}."
    )
    if not daily_visits:
        return Check(title, "warn", f"{needed} Put the daily visits that you expect in the calendar.", note=note)

    header = ["Visits a day", "Least seen quarter", "Typical restaurant", "Most seen quarter", "Reach the target"]
    rows = []
    for label, tried in ("half", daily_visits / 2), ("expected", daily_visits), ("double", daily_visits * 2):
        low, median, high = np.quantile(forecast.views(tried), [0.25, 0.5, 0.75])
        views = f"under {low:,.0f}", f"{median:,.0f} views", f"over {high:,.0f}"
        rows.append([f"{tried:,.0f} visits ({label})", *views, f"{forecast.coverage(tried):.0%}"])
    outlook = (
        f"With {daily_visits:,} visits a day, the typical one gets about {rows[1][2]}, and {rows[1][4]} get there."
    )
    if forecast.coverage(daily_visits) >= _ENOUGH_COVERAGE:
        return Check(title, "pass", f"Yes. {outlook}", (), header, rows, note=note)
    remedy = "Launch with fewer restaurants, bring more visitors, or tell partners to expect a slow start."
    return Check(title, "warn", f"No. {outlook} {needed} {remedy}", (), header, rows, note=note)
