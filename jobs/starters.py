"""Reads the starter sheet. A city whose rows have a mistake keeps the lists of its live release."""

from datetime import timedelta

from firstbite.assemble.draft import Draft
from firstbite.errors import passing_over_damage
from firstbite.explore.starters import Starters
from firstbite.launch.starter_sheet import read_sheet, rows_of
from firstbite.night import Night
from firstbite.store.city_log import CityLog
from firstbite.store.formats import LocalOrders, StarterLists, StarterRow
from firstbite.store.releases import read_document, read_manifest

TITLE = "Read the starter lists"
NEEDS_A_PASSING_CITY = True


def run(night: Night) -> None:
    night.engine.build("release/local_orders")
    local_orders, settings = night.engine.split("local_orders"), night.settings.starter_lists
    sheet = night.engine.rows("SELECT * FROM checked_starter_lists ORDER BY file, line")
    for name, draft in night.drafts.items():
        is_retired = night.cities[name].launch_week(night.day + timedelta(1)) > settings.weeks
        if is_retired and not night.asked.is_check:
            continue
        # Against every restaurant that the city has had, so that one closing does not make the sheet faulty.
        own = rows_of(name, night.cities, sheet)
        rows, mistakes = read_sheet(own, night.catalogues[name], draft.model.market.area_names[1:]) if own else ([], [])
        if mistakes:
            night.record.cities[name].sheet_mistakes = mistakes
            rows = _last_good(night, name)
            kept = (
                "the last good lists stay in force"
                if rows
                else "the city has no starter lists until they are put right"
            )
            night.warn(name, "\n  ".join([f"The starter sheet has mistakes, so {kept}:", *mistakes]))
        if rows:
            cells = [LocalOrders(**row) for row in local_orders[draft.vantage].to_pylist()]
            draft.starter_lists = StarterLists(rows=rows, local_orders=cells, **settings.model_dump())
            _warn_before_retiring(night, name, draft)


def _last_good(night: Night, city: str) -> list[StarterRow]:
    with passing_over_damage():
        if entry := CityLog(night.files, city).newest():
            return read_document(
                night.files, read_manifest(night.files, entry.live), "starters.json", StarterLists
            ).rows
    return []


def _warn_before_retiring(night: Night, name: str, draft: Draft) -> None:
    market, served = draft.model.market, night.day + timedelta(1)
    if night.cities[name].launch_week(served) == draft.starter_lists.weeks:
        starters = Starters(draft.starter_lists, market)
        thin = [
            f"{area_name or 'the whole city'} at {meal_name}"
            for area, area_name in enumerate(market.area_names)
            for meal_name, meal in market.catalogue.meals.items()
            if starters.rows_in_force(area, meal, served) and starters.strength(area, meal) > 0.5
        ]
        if thin:
            night.warn(
                name,
                f"The starter lists retire after this week, but still outweigh local orders in {', '.join(thin)}. "
                "To keep them, raise weeks under [starter_lists].",
            )
