"""Builds the ready-made lists in SQL, from tonight's popularity and what only Python knows about each restaurant."""

from collections.abc import Sequence

import numpy as np

from firstbite.engines.duck import Engine
from firstbite.scorers.model import CityModel


def build_lists(engine: Engine, models: Sequence[CityModel]) -> None:
    open_meals: list[tuple[str, str]] = []
    guesses: list[tuple[str, float]] = []
    for model in models:
        catalogue = model.market.catalogue
        meals, is_open = list(catalogue.meals), catalogue.open_share(catalogue.meal_of_hour)
        open_meals += [(catalogue.ids[restaurant], meals[meal]) for restaurant, meal in np.argwhere(is_open)]
        guesses += zip(catalogue.ids, np.exp(model.scorers.log_shift).tolist(), strict=True)
    engine.put("open_meals", {"restaurant_id": str, "meal": str}, open_meals)
    engine.put("content_guesses", {"restaurant_id": str, "shift": float}, guesses)
    engine.build("release/lists")
