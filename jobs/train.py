"""Fits a challenger when that is due: the ranker, with the content and user models that feed it."""

from firstbite.learn.promotion import compare
from firstbite.learn.specs import ranker_spec, recipe
from firstbite.learn.training import fit_model
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.job import job
from firstbite.pipeline.outputs import (
    Challenger,
    ChosenCities,
    CleanTables,
    Verdicts,
)
from firstbite.pipeline.training import is_training_due, rivals, training_logs
from firstbite.store.model_log import Attempt
from firstbite.store.releases import write_model


@job("Train, if due", "models")
def train(context: RunContext, clean: CleanTables, verdicts: Verdicts, _: ChosenCities) -> Challenger:
    settings = context.settings
    if not (context.options.retrain or is_training_due(context, settings.training.every_days)):
        return Challenger()
    # Gathering the examples is costly, and not worth starting with too few orders in all.
    orders, needed = context.record.tables["orders"].kept, settings.training.min_examples
    logs = training_logs(context, clean, verdicts)
    examples = logs.gather(logs.days()) if orders >= needed else None
    if not examples or not examples.is_enough(settings):
        usable = f"{examples.size:,} usable" if examples else f"{orders:,}"
        context.note(f"Too little data to train: {usable} orders, of {needed:,} needed before the held-out days.")
        return Challenger()

    context.note(f"Training on {examples.size:,} orders from {', '.join(examples.city_weights)}.")
    challenger = fit_model(examples, settings)
    attempt = Attempt(
        trained_through=context.day,
        recipe=recipe(settings),
        model=write_model(context.store, challenger.contents(), context.day),
        comparisons=compare(challenger, rivals(context), examples.held_out, ranker_spec(settings.models).promotion),
    )
    return Challenger(attempt=attempt)
