"""The checks behind a go or no-go, each with its verdict in plain words."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import product

import numpy as np

from firstbite.client.release import Release
from firstbite.explore.draw import POSITIONS
from firstbite.features.arrays import kilometres
from firstbite.launch.checks import Check, Verdict
from firstbite.launch.portability import Transfer
from firstbite.store.runs import CityOutcome, Counts

_THIN = 5  # Fewer restaurants than this is hardly a feed.
_MOST_THIN_CELLS = 0.5


def buildable(outcome: CityOutcome, restaurants: Counts) -> Check:
    title = "Can a release be built?"
    if outcome.blocking:
        return Check(title, "fail", "No. The nightly run would be blocked:", [one.message for one in outcome.blocking])
    if faults := [str(finding) for finding in (*restaurants.reasons, *restaurants.warnings)]:
        return Check(title, "warn", "Yes, but some restaurants' rows have faults:", faults)
    return Check(title, "pass", "Yes.")


def portability(transfers: Sequence[Transfer]) -> Check:
    title = "Does the ranker work in a city that it has never seen?"
    if not transfers:
        return Check(
            title,
            "warn",
            "No older city has orders enough to test on. Feeds start from distance and your starter lists.",
        )
    verdict: Verdict = "pass"
    summary = "Yes. In no older city is it clearly behind showing the nearest restaurants first."
    if behind := [one.city for one in transfers if one.is_behind_nearest]:
        verdict = "fail"
        summary = f"No. In {', '.join(behind)} it does worse than showing the nearest first. Tell the data team."
    elif transfers[0].portable is None:
        verdict = "warn"
        summary = (
            f"This cannot be tested: {transfers[0].city} is the only older city, so there is no other to learn from."
        )
    method = (
        "Each older city is treated as new: its history is hidden, and we score how high people's first orders stood "
        "in their feed (NDCG@10: 1 is always first, 0 is never in the first ten)."
    )
    header = ["City", "Orders", "Learned elsewhere", "Nearest first", "Learned there"]
    rows = [
        [
            one.city,
            f"{one.orders:,}",
            *("-" if x is None else f"{x:.3f}" for x in (one.portable, one.nearest, one.local)),
        ]
        for one in transfers
    ]
    return Check(
        title,
        verdict,
        summary,
        [method],
        header,
        rows,
        {(n, 2) for n, one in enumerate(transfers) if one.is_behind_nearest},
    )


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


def supply(release: Release, day: date) -> Check:
    market, catalogue = release.market, release.market.catalogue
    end = catalogue.end_of(day)
    trading = (catalogue.listed_at < end) & (catalogue.closed_at >= end)
    reaches = ~(kilometres(market.area_point, catalogue.point) > catalogue.range_km) & trading
    is_open = (catalogue.open_share(catalogue.meal_of_hour) > 0).astype(int)
    is_for_veg = ~(catalogue.is_non_veg | catalogue.has_unknown_diet)
    counts = np.stack([reaches @ is_open, (reaches & is_for_veg) @ is_open], axis=2).reshape(len(reaches), -1)
    thin = counts < _THIN
    header = ["Area", *(f"{meal}, {diet}" for meal, diet in product(catalogue.meals, ("all", "veg")))]
    rows = [[name or "Whole city", *own] for name, own in zip(market.area_names, counts.tolist(), strict=True)]
    verdict: Verdict = "fail" if thin.mean() >= _MOST_THIN_CELLS else "warn" if thin.any() else "pass"
    summary = f"Yes. Every area has at least {_THIN} restaurants for each meal and diet."
    if thin.any():
        summary = (
            f"{thin.sum()} of {thin.size} combinations of area, meal and diet have fewer than {_THIN} restaurants, and "
            f"{(counts == 0).sum()} have none. Sign up more there, or check their diets, hours and range."
        )
    gaps = {
        "have no readable opening hours, and count as always open": sum(
            r.open_minutes is None for r in catalogue.restaurants
        ),
        "have no location or delivery range, and count in every area": np.sum(
            ~np.isfinite(catalogue.range_km + catalogue.point[:, 0])
        ),
    }
    details = [f"{count:,} restaurants {gap}." for gap, count in gaps.items() if count]
    flagged = {(row, column + 1) for row, column in np.argwhere(thin).tolist()}
    return Check("Is there enough to order from?", verdict, summary, details, header, rows, flagged)


def starter_coverage(release: Release, day: date, mistakes: Sequence[str]) -> Check:
    title, market = "Are the starter lists ready?", release.market
    if mistakes:
        return Check(title, "fail", "No. The sheet is not used until these are put right:", mistakes)
    areas, meals = range(1, len(market.area_names)) or range(1), market.catalogue.meals
    counts = np.array(
        [[len(release.starters.rows_in_force(area, meal, day)) for meal in meals.values()] for area in areas]
    )
    if not counts.any():
        return Check(
            title, "warn", "There are none for the launch day. `firstbite starter-template` writes a sheet to fill in."
        )
    summary = (
        f"{np.count_nonzero(counts)} of {counts.size} combinations of area and meal have a list on the launch day."
    )
    rows = [[market.area_names[area] or "Whole city", *own] for area, own in zip(areas, counts.tolist(), strict=True)]
    flagged = {(row, column + 1) for row, column in np.argwhere(counts == 0).tolist()}
    return Check(
        title, "pass" if counts.all() else "warn", summary, ["The table counts rows."], ["Area", *meals], rows, flagged
    )


def view_floor(release: Release, daily_visits: int | None) -> Check:
    city = release.manifest.city
    plan, new = city.exploration, len(release.explorer.newcomers)
    title = f"Can each new restaurant get {plan.floor_views} views in {plan.floor_days} days?"
    slots = POSITIONS * sum(city.exploration_share(city.launch_date + timedelta(n)) for n in range(plan.floor_days))
    if not slots:
        return Check(title, "warn", "Exploration is switched off for this city.")
    needed = f"{new:,} new restaurants need about {np.ceil(new * plan.floor_views / slots):,.0f} feed visits a day"
    details = ["This counts exploration slots only, and takes it that a visitor sees ten restaurants."]
    if daily_visits is None:
        return Check(
            title, "warn", f"{needed}. Put what you expect in the calendar's expected_daily_visits column.", details
        )
    each = daily_visits * slots / max(new, 1)
    if each >= plan.floor_views:
        return Check(title, "pass", f"Yes. {needed}, and you expect {daily_visits:,}.", details)
    remedy = "Launch with fewer restaurants, bring more visitors, or expect it to take longer."
    return Check(
        title, "warn", f"No. {needed}. With {daily_visits:,}, each gets about {each:.0f} views. {remedy}", details
    )
