"""Fits a challenger when that is due: the ranker, with the content and user models that feed it."""

from firstbite.learn.promotion import compare
from firstbite.learn.specs import ranker_spec, recipe
from firstbite.learn.training import fit_model
from firstbite.night import Night
from firstbite.store.model_log import Attempt
from firstbite.store.releases import write_model

TITLE = "Train, if due"
NEEDS_A_PASSING_CITY = True


def run(night: Night) -> None:
    settings = night.settings
    if not (night.asked.retrain or night.is_training_due(settings.training.every_days)):
        return
    # Judging the days and gathering the examples are costly, and not worth starting with too few orders in all.
    found, needed = night.record.tables["orders"].kept, settings.training.min_examples
    examples = night.logs.gather(night.logs.days()) if found >= needed else None
    if not examples or not examples.is_enough(settings):
        usable = f"{examples.size:,} usable" if examples else f"{found:,}"
        night.note(f"Too little data to train: {usable} orders, of {needed:,} needed before the held-out days.")
        return

    night.note(f"Training on {examples.size:,} orders from {', '.join(examples.city_weights)}.")
    challenger = fit_model(examples, settings)
    night.challenger = Attempt(
        trained_through=night.day,
        recipe=recipe(settings),
        model=write_model(night.files, challenger.contents(), night.day),
        comparisons=compare(challenger, night.rivals(), examples.held_out, ranker_spec(settings.models).promotion),
    )
