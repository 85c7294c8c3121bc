"""What the jobs that train, test and use a model have in common."""

import datetime as dt
from functools import partial

from firstbite.aggregate.markets import MarketFitter
from firstbite.client.release import ReleaseLoader
from firstbite.errors import passing_over_damage
from firstbite.ingest.stored_tables import offer_table
from firstbite.launch.starter_sheet import read_sheet, rows_of
from firstbite.learn.specs import recipe
from firstbite.learn.training import Logs, untrained_model
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.outputs import CleanTables, Verdicts
from firstbite.scorers.model import Model
from firstbite.store.formats import ModelRef
from firstbite.store.model_log import ModelLog, Rival


def live_model(context: RunContext) -> ModelRef | None:
    """Returns the newest model that has seen no later day, unless its files are damaged."""
    model = ModelLog(context.store).live_on(context.day)
    with passing_over_damage():
        for file in model.files.values() if model else ():
            file.read(context.store)
        return model
    return None


def is_training_due(context: RunContext, every_days: int) -> bool:
    log = ModelLog(context.store)
    if (model := log.live_on(context.day)) and not live_model(context):
        context.note(f"The files of model {model.model_id} are damaged, so a new one is trained.")
        return True
    return log.is_due(context.day, every_days, recipe(context.settings))


def load_model(context: RunContext, model: ModelRef | None) -> Model:
    return ReleaseLoader(context.store).load_model(model) if model else untrained_model(context.settings)


def rivals(context: RunContext) -> dict[Rival, Model]:
    """Returns what a challenger is judged against."""
    live = live_model(context)
    models: dict[Rival, Model] = {"the live model": load_model(context, live)} if live else {}
    return models | {"no model": untrained_model(context.settings)}


def load_impressions(context: RunContext, clean: CleanTables, since: dt.date) -> None:
    """Makes the table `impressions`, from that day on. Most jobs need only its summaries."""
    if table := clean.logs.tables.get("impressions"):
        offer_table(context.engine, context.store, "impressions", table, since=since)


def training_logs(context: RunContext, clean: CleanTables, verdicts: Verdicts) -> Logs:
    """Past days are replayed with today's starter sheet. Its areas go unchecked, as a city's areas change with time."""
    sheet, starter_rows = context.engine.rows("SELECT * FROM checked_starter_lists ORDER BY file, line"), {}
    for city, catalogue in clean.catalogues.items():
        written = rows_of(city, clean.cities, sheet)
        rows, mistakes = read_sheet(written, catalogue, sorted({row["area"] for row in written if row["area"]}))
        starter_rows[city] = [] if mistakes else rows
    return Logs(
        context.engine,
        context.settings,
        clean.catalogues,
        verdicts.failed_days,
        partial(load_impressions, context, clean),
        MarketFitter(context.settings, starter_rows),
        context.store,
    )
