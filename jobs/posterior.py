"""Fits each city's posterior to tonight's sums, with its starter lists as a prior."""

from datetime import timedelta

from threadpoolctl import threadpool_limits

from firstbite.aggregate.markets import MarketFitter
from firstbite.explore.starters import Starters as StarterPrior
from firstbite.features.market import MARKET_TABLES, Market
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.job import job
from firstbite.pipeline.outputs import (
    CleanTables,
    Posteriors,
    Promotion,
    Starters,
    Sums,
    trading_catalogue,
)
from firstbite.pipeline.training import live_model
from firstbite.posterior.fit import SUMS
from firstbite.store.formats import StarterLists
from firstbite.store.runs import Failure

_ALL_CLOSED = Failure(check="restaurants.empty", message="Every restaurant has closed. Check the closed_at column.")


@job("Fit the posterior", "city")
def posterior(context: RunContext, clean: CleanTables, sums: Sums, starters: Starters, _: Promotion) -> Posteriors:
    if (model := live_model(context)) is None:
        context.note("With no trained model, feeds rank by popularity and distance.")
    parts, fitted = {name: context.engine.split(name) for name in SUMS}, {}
    for snapshot, city in enumerate(sums.cities):
        if not len(stats := parts["restaurant_stats"][snapshot]):
            context.record.cities[city].failures.append(_ALL_CLOSED)
            continue
        lists = starters.lists.get(city, StarterLists())
        fitter, catalogue = MarketFitter(context.settings, {city: lists.rows}), trading_catalogue(clean, city, stats)
        with threadpool_limits(1, "blas"):  # Or a release would depend on the number of cores.
            tables, market = fitter.fit(catalogue, {name: parts[name][snapshot] for name in SUMS}, context.day)
        fitted[city] = {name: tables[name] for name in MARKET_TABLES}
        if lists.rows:
            _warn_before_retiring(context, market, lists)
    return Posteriors(model=model, tables=fitted)


def _warn_before_retiring(context: RunContext, market: Market, lists: StarterLists) -> None:
    city, served = market.catalogue.city, context.day + timedelta(1)
    if city.launch_week(served) == lists.weeks:
        starters = StarterPrior(lists, market)
        thin = [
            f"{area_name or 'the whole city'} at {meal_name}"
            for area, area_name in enumerate(market.area_names)
            for meal_name, meal in market.catalogue.meals.items()
            if starters.rows_in_force(area, meal, served) and starters.strength(area, meal) > 0.5
        ]
        if thin:
            context.warn(
                city.name,
                f"The starter lists retire after this week, but still outweigh local orders in {', '.join(thin)}. "
                "To keep them, raise weeks under [starter_lists].",
            )
