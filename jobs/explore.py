"""Sets tomorrow's exploration weights."""

from datetime import timedelta

from firstbite.launch.newcomers import plan_exploration
from firstbite.night import Night

TITLE = "Weigh the new restaurants"
NEEDS_A_PASSING_CITY = True


def run(night: Night) -> None:
    night.engine.build("release/newcomers", "release/traffic")
    rows = night.engine.split("newcomers")
    cards = {row["city"]: row["daily_cards"] for row in night.engine.rows("SELECT * FROM traffic")}
    for name, draft in night.drafts.items():
        city = night.cities[name]
        slots = cards[name] * city.exploration_share(night.day + timedelta(1)) if name in cards else None
        draft.newcomers = plan_exploration(city.exploration, rows[draft.vantage], draft.model.scorers.guess, slots)

        newcomers = draft.newcomers.restaurants
        if paused := [f"{one.restaurant_id} ({one.paused_for})" for one in newcomers if one.paused_for]:
            night.warn(name, f"Exploration is paused for {', '.join(paused)}.")
        owed = sum(one.views_owed for one in newcomers)
        if slots is not None and owed > slots:
            due = f"{owed:,} views are due tomorrow, from about {slots:,.0f} slots"
            night.warn(name, f"Traffic cannot pay for the view floor: {due}.")
        if slots is None and newcomers and night.day >= city.launch_date:
            night.note(
                f"{name}: with no recent impressions, exploration cannot learn order rates or pace the view floor."
            )
