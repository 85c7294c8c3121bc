"""Finds bursts of new accounts, which could otherwise lift a restaurant or pause its rival."""

from firstbite.engines import Engine


def build_bursts(engine: Engine) -> None:
    """Makes the table `bursts`, for the cities in `city_horizons` and without `skipped_days`."""
    engine.build("gates/patrons", "gates/crowds", "gates/pile_ons", "market/bursts")
    for name in "patrons", "crowds", "pile_ons":
        engine.drop(name)
