"""Trains when that is due, and picks the model for tonight's releases."""

from firstbite.client.release import ReleaseLoader
from firstbite.errors import StoreError
from firstbite.learn.promotion import compare
from firstbite.learn.specs import ranker_spec, recipe
from firstbite.learn.training import fit_model, untrained_model
from firstbite.night import Night
from firstbite.scorers.model import Model
from firstbite.store.model_log import Attempt, ModelLog
from firstbite.store.releases import write_model

TITLE = "Train, if due"
NEEDS_A_PASSING_CITY = True


def run(night: Night) -> None:
    log, settings = ModelLog(night.files), night.settings
    night.trained, live = log.live_on(night.day), untrained_model(settings)
    is_due = night.asked.retrain or log.is_due(night.day, settings.training.every_days, recipe(settings))
    if night.trained:
        try:
            live = ReleaseLoader(night.files).load_model(night.trained)
        except StoreError:
            night.note(f"The files of model {night.trained.model_id} are damaged, so a new one is trained.")
            night.trained, is_due = None, True

    if is_due and (attempt := _train(night, live)):
        log.record(attempt)
        night.trained = attempt.model or night.trained
    if night.trained is None:
        night.note("With no trained model, feeds rank by popularity and distance.")


def _train(night: Night, live: Model) -> Attempt | None:
    settings, examples = night.settings, night.logs.gather(night.logs.days())
    if not examples.is_enough(settings):
        needed = settings.training.min_examples
        night.note(
            f"Too little data to train: {examples.size} usable orders before the held-out days, of {needed} needed."
        )
        return None

    night.note(f"Training on {examples.size:,} orders from {', '.join(examples.city_weights)}.")
    challenger = fit_model(examples, settings)
    comparisons = compare(challenger, live, examples.held_out, ranker_spec(settings.models).promotion)
    holds_up = all(comparison.holds_up for comparison in comparisons)
    figures = "; ".join(
        f"{c.group} {c.challenger:.3f} against {c.live:.3f} ({c.examples:,} orders)" for c in comparisons
    )
    verdict = "goes live" if holds_up else "does not hold up, so the old one stays"
    night.note(f"The new model {verdict}. NDCG@10 on held-out days: {figures}.")
    model = write_model(night.files, challenger.contents(), night.day) if holds_up else None
    return Attempt(trained_through=night.day, recipe=recipe(settings), model=model, comparisons=comparisons)
