"""Sets tomorrow's exploration weights."""

from datetime import timedelta

from firstbite.experiments.declared import put_arms, unknown_cities
from firstbite.launch.newcomers import plan_city
from firstbite.night import Night

TITLE = "Weigh the new restaurants"
NEEDS_A_PASSING_CITY = True


def run(night: Night) -> None:
    served = night.day + timedelta(1)
    experiments = {name: one for name, one in night.settings.experiments.items() if one.end >= served}
    for misspelt, message in unknown_cities(experiments, night.cities):
        night.note(f"{misspelt}: {message}")
    put_arms(night.engine, experiments, night.drafts)
    night.engine.build("release/newcomers", "release/traffic")
    rows = night.engine.split("newcomers")
    traffic = {row["city"]: row for row in night.engine.rows("SELECT * FROM traffic")}
    for name, draft in night.drafts.items():
        city, recent = night.cities[name], traffic.get(name, {})
        draft.newcomers = plan_city(
            city, served, experiments, rows[draft.vantage], draft.model.scorers.guess, recent.get("daily_cards")
        )

        for one in draft.newcomers.experiments:
            if one.first_day <= night.day and not recent.get("has_arms"):
                night.warn(name, f"The experiment {one.name} has begun, but no recent impression names an arm.")
        newcomers, slots = draft.newcomers.restaurants, draft.newcomers.daily_slots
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
