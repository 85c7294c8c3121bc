"""How far a city has come from its starter lists to its own orders."""

from datetime import date

from firstbite.client.release import Release


def hand_over(release: Release, served: date) -> dict[str, dict[str, float | None]]:
    """By area and meal, the part that local orders play in a new user's feed. None with no starter list."""
    market, starters = release.market, release.starters
    parts = {
        market.area_names[area] or "Whole city": {
            name: 1 - starters.strength(area, meal) if starters.rows_in_force(area, meal, served) else None
            for name, meal in market.catalogue.meals.items()
        }
        for area in range(1, len(market.area_names)) or range(1)
    }
    return parts if any(part is not None for meals in parts.values() for part in meals.values()) else {}
