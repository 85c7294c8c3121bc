"""Sets tomorrow's exploration weights."""

from collections.abc import Iterator
from datetime import timedelta

from firstbite.experiments.declared import put_arms, unknown_cities
from firstbite.explore.draw import POSITIONS
from firstbite.features.arrays import numbers, scatter
from firstbite.launch.newcomers import plan_city
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.job import job
from firstbite.pipeline.outputs import (
    CleanTables,
    ExplorationPlans,
    Posteriors,
    Sums,
)
from firstbite.pipeline.training import load_model
from firstbite.scorers.model import CityModel
from firstbite.store.formats import Newcomers


@job("Weigh the new restaurants", "city")
def explore(context: RunContext, clean: CleanTables, sums: Sums, posteriors: Posteriors) -> ExplorationPlans:
    served = context.day + timedelta(1)
    experiments = {
        name: experiment for name, experiment in context.settings.experiments.items() if experiment.end >= served
    }
    for misspelt, message in unknown_cities(experiments, clean.cities):
        context.note(f"{misspelt}: {message}")
    put_arms(context.engine, experiments, posteriors.tables)
    context.engine.build("release/newcomers", "release/traffic")
    rows = context.engine.split("newcomers")
    traffic = context.engine.split("traffic", "city")
    model, plans = load_model(context, posteriors.model), {}
    for name in posteriors.tables:
        city, recent = clean.cities[name], traffic[name]
        at = numbers(recent, "position").astype(int) - 1
        cards = scatter((POSITIONS,), (at,), numbers(recent, "daily_cards")) if len(recent) else None
        guess = CityModel(model, posteriors.market(clean, name, context.day)).scorers.guess
        plan = plans[name] = plan_city(city, served, experiments, rows[sums.cities.index(name)], guess, cards)

        for experiment in plan.experiments:
            if experiment.first_day <= context.day and not any(recent["has_arms"].to_pylist()):
                context.warn(
                    name, f"The experiment {experiment.name} has begun, but no recent impression names an arm."
                )
        for warning in _warnings(plan):
            context.record.cities[name].exploration_warnings.append(warning)
            context.note(f"{name}: {warning}")
        if plan.daily_slots is None and plan.restaurants and context.day >= city.launch_date:
            context.note(
                f"{name}: with no recent impressions, exploration cannot learn order rates or pace the view floor."
            )
    return ExplorationPlans(newcomers=plans)


def _warnings(newcomers: Newcomers) -> Iterator[str]:
    if paused := [
        f"{newcomer.restaurant_id} ({newcomer.paused_for})" for newcomer in newcomers.restaurants if newcomer.paused_for
    ]:
        yield f"Exploration is paused for {', '.join(paused)}."
    owed, slots = sum(newcomer.views_owed for newcomer in newcomers.restaurants), newcomers.daily_slots
    if slots is not None and owed > slots:
        yield f"Traffic cannot pay for the view floor: {owed:,} views are due tomorrow, from about {slots:,.0f} slots."
