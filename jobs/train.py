"""Trains when that is due, and picks the model for tonight's releases."""

import hashlib

from firstbite.client.release import ReleaseLoader
from firstbite.errors import StoreError
from firstbite.features.catalogue import Catalogue
from firstbite.features.ranker import Ranker
from firstbite.learn.promotion import compare
from firstbite.learn.ranker import fit_ranker, untrained_ranker
from firstbite.learn.specs import RankerSpec, ranker_spec
from firstbite.learn.training import gather
from firstbite.night import Night
from firstbite.store.model_log import Attempt, ModelLog
from firstbite.store.releases import write_model

TITLE = "Train the ranker, if due"
NEEDS_A_PASSING_CITY = True


def run(night: Night) -> None:
    spec, log, settings = ranker_spec(), ModelLog(night.files), night.settings
    learning = settings.model_dump_json(include={"meals", "popularity", "training"})
    recipe = hashlib.sha256((spec.model_dump_json() + learning).encode()).hexdigest()[:12]
    night.model, live = log.live_on(night.day), untrained_ranker(spec)
    is_due = night.retrain or log.is_due(night.day, settings.training.every_days, recipe)
    if night.model:
        try:
            live = ReleaseLoader(night.files).load_ranker(night.model)
        except StoreError:
            night.note(f"The files of model {night.model.model_id} are damaged, so a new one is trained.")
            night.model, is_due = None, True

    if is_due and (attempt := _train(night, spec, live, recipe)):
        log.record(attempt)
        night.model = attempt.model or night.model
    if night.model is None:
        night.note("With no trained model, feeds rank by popularity and distance.")
        night.model = write_model(night.files, live.contents(), None)


def _train(night: Night, spec: RankerSpec, live: Ranker, recipe: str) -> Attempt | None:
    catalogues = {name: Catalogue(city, night.restaurants[name]) for name, city in night.cities.items()}
    examples = gather(night.engine, night.settings, spec, catalogues, night.unsound_days)
    if examples.size < night.settings.training.min_examples or not examples.held_out:
        needed = night.settings.training.min_examples
        night.note(
            f"Too little data to train: {examples.size} usable orders before the held-out days, of {needed} needed."
        )
        return None

    challenger = fit_ranker(examples.train, examples.city_weights, spec)
    comparisons = compare(challenger, live, examples.held_out, spec.promotion)
    holds_up = all(comparison.holds_up for comparison in comparisons)
    figures = "; ".join(
        f"{c.group} {c.challenger:.3f} against {c.live:.3f} ({c.examples:,} orders)" for c in comparisons
    )
    verdict = "goes live" if holds_up else "does not hold up, so the old one stays"
    night.note(f"The new model {verdict}. NDCG@10 on held-out days: {figures}.")
    model = write_model(night.files, challenger.contents(), night.day) if holds_up else None
    return Attempt(trained_through=night.day, recipe=recipe, model=model, comparisons=comparisons)
