"""Reads the starter sheet. A city whose rows have a mistake keeps the lists of its live release."""

from datetime import timedelta

from firstbite.errors import passing_over_damage
from firstbite.launch.starter_sheet import read_sheet, rows_of
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.job import job
from firstbite.pipeline.outputs import (
    CleanTables,
    Starters,
    Sums,
)
from firstbite.store.city_log import CityLog
from firstbite.store.formats import LocalOrders, StarterLists, StarterRow
from firstbite.store.releases import read_document, read_manifest


@job("Read the starter lists", "city")
def starters(context: RunContext, clean: CleanTables, sums: Sums) -> Starters:
    context.engine.build("release/local_orders")
    local_orders, settings = context.engine.split("local_orders"), context.settings.starter_lists
    sheet = context.engine.rows("SELECT * FROM checked_starter_lists ORDER BY file, line")
    areas, lists = context.engine.split("areas"), {}
    for snapshot, name in enumerate(sums.cities):
        is_retired = clean.cities[name].launch_week(context.day + timedelta(1)) > settings.weeks
        if (is_retired and not context.options.is_check) or name not in clean.catalogues:
            continue
        # Against every restaurant that the city has had, so that one closing does not make the sheet faulty.
        written, area_names = rows_of(name, clean.cities, sheet), areas[snapshot]["area"].to_pylist()[1:]
        rows, mistakes = read_sheet(written, clean.catalogues[name], area_names) if written else ([], [])
        if mistakes:
            context.record.cities[name].sheet_mistakes = mistakes
            rows = _last_good(context, name)
            kept = (
                "the last good lists stay in force"
                if rows
                else "the city has no starter lists until they are put right"
            )
            context.warn(name, "\n  ".join([f"The starter sheet has mistakes, so {kept}:", *mistakes]))
        if rows:
            cells = [LocalOrders(**row) for row in local_orders[snapshot].to_pylist()]
            lists[name] = StarterLists(rows=rows, local_orders=cells, **settings.model_dump())
    return Starters(lists=lists)


def _last_good(context: RunContext, city: str) -> list[StarterRow]:
    with passing_over_damage():
        if entry := CityLog(context.store, city).newest():
            return read_document(
                context.store, read_manifest(context.store, entry.live), "starters.json", StarterLists
            ).rows
    return []
