"""Sets tomorrow's exploration weights."""

from collections.abc import Iterator
from datetime import timedelta

from firstbite.experiments.declared import put_arms, unknown_cities
from firstbite.explore.draw import POSITIONS
from firstbite.features.arrays import numbers, scatter
from firstbite.launch.newcomers import plan_city
from firstbite.night import Night
from firstbite.store.formats import Newcomers

TITLE = "Weigh the new restaurants"
NEEDS_A_PASSING_CITY = True


def run(night: Night) -> None:
    served = night.day + timedelta(1)
    experiments = {name: one for name, one in night.settings.experiments.items() if one.end >= served}
    for misspelt, message in unknown_cities(experiments, night.cities):
        night.note(f"{misspelt}: {message}")
    put_arms(night.engine, experiments, night.drafts)
    night.engine.build("release/newcomers", "release/traffic")
    rows = night.engine.split("newcomers")
    traffic = night.engine.split("traffic", "city")
    for name, draft in night.drafts.items():
        city, recent = night.cities[name], traffic[name]
        at = numbers(recent, "position").astype(int) - 1
        cards = scatter((POSITIONS,), (at,), numbers(recent, "daily_cards")) if len(recent) else None
        draft.newcomers = plan_city(city, served, experiments, rows[draft.vantage], draft.model.scorers.guess, cards)

        for one in draft.newcomers.experiments:
            if one.first_day <= night.day and not any(recent["has_arms"].to_pylist()):
                night.warn(name, f"The experiment {one.name} has begun, but no recent impression names an arm.")
        for warning in _warnings(draft.newcomers):
            night.record.cities[name].exploration_warnings.append(warning)
            night.note(f"{name}: {warning}")
        if draft.newcomers.daily_slots is None and draft.newcomers.restaurants and night.day >= city.launch_date:
            night.note(
                f"{name}: with no recent impressions, exploration cannot learn order rates or pace the view floor."
            )


def _warnings(newcomers: Newcomers) -> Iterator[str]:
    if paused := [f"{one.restaurant_id} ({one.paused_for})" for one in newcomers.restaurants if one.paused_for]:
        yield f"Exploration is paused for {', '.join(paused)}."
    owed, slots = sum(one.views_owed for one in newcomers.restaurants), newcomers.daily_slots
    if slots is not None and owed > slots:
        yield f"Traffic cannot pay for the view floor: {owed:,} views are due tomorrow, from about {slots:,.0f} slots."
