"""Runs the job graph one step to a process, as a scheduler does."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from firstbite.errors import NotReadyError, UsageError
from firstbite.features.people import PEOPLE_TABLES
from firstbite.ingest.daily.kept import are_still_kept
from firstbite.ingest.tables import IMPRESSIONS, TABLES
from firstbite.keys import work_key
from firstbite.night import Night
from firstbite.posterior.fit import SUMS
from firstbite.runner import CLOSING, READING, TRAINING, open_night, recorded, run_jobs
from firstbite.store.runs import RunRecord
from firstbite.workspace import FOLDER, Handover, SavedTable, read_handover, restore, save_tables

_CLEAN_TABLES = (
    *(table.name for table in TABLES if table is not IMPRESSIONS),
    *("attributions", "taps", "views", "visits", "kept_impressions"),
    *("restaurant_clocks", "meal_hours", "checked_starter_lists", "customer_cities"),
)
_MARKET_TABLES = (
    *SUMS,
    *PEOPLE_TABLES,
    "vantages",
    "seen_restaurants",
    "seen_orders",
    "position_decay",
    "skipped_days",
)


@dataclass(frozen=True)
class Step:
    after: str
    jobs: Sequence[str]
    keeps: Sequence[str] = ()  # The tables that later steps read.
    reads_every_city: bool = False


STEPS = {
    "validate": Step("ingest", ()),
    "train": Step("validate", ("train",), reads_every_city=True),
    "portability": Step("train", ("portability",), reads_every_city=True),
    "promote": Step("portability", ("promote",)),
    "popularity": Step("validate", ("popularity", "starters"), _MARKET_TABLES),
    "explore": Step("popularity", ("explore",)),
    "gate": Step("explore", ("stage", "gate")),
    "publish": Step("gate", ("publish", "archive")),
    "report": Step("publish", ("report",), reads_every_city=True),
}
NAMES = ("wait", "ingest", "catch-up", *STEPS)


def run_step(name: str, run: str, night: Night) -> RunRecord:
    """`run` is any text that the steps of one run share, and no other run has."""
    if name not in NAMES:
        raise UsageError(f"There is no step {name!r}. There are: {', '.join(NAMES)}.")
    identity = hashlib.sha256(repr([run, night.day, sorted(night.asked.cities)]).encode()).hexdigest()[:16]
    folder, night.record.kind = f"{FOLDER}/run-{identity}", "night" if night.asked.cities else "training"
    if name == "catch-up" and not night.is_training_due(night.settings.training.every_days + 1):
        return night.record  # The day of grace leaves training to the weekly run, if that is on time.
    with recorded(night):
        if name in STEPS:
            _continue(name, folder, night)
        else:
            _begin(name, folder, night)
    return night.record


def is_stopped(name: str, record: RunRecord) -> bool:
    """A city stops at the first step that blocks it. Late input stops it at `wait`, and other faults at `validate`."""
    if name == "ingest" or not record.cities or any(not outcome.blocking for outcome in record.cities.values()):
        return False
    return name != "wait" or record.exit_code == NotReadyError.exit_code


def _begin(name: str, folder: str, night: Night) -> None:
    reading, earlier = _reading(night), read_handover(night.files, f"{folder}/wait.json")
    is_unchanged = earlier is not None and earlier.record.read_in == reading.record.folder
    if earlier:  # However long it waits, a run leaves one record.
        night.record.run_id = earlier.record.run_id
    night.record.read_in, night.record.tables = reading.record.folder, reading.record.tables
    night.record.notes, night.record.seconds = reading.record.notes, reading.record.seconds
    night.failed_checks, night.kept_days = reading.failed_checks, reading.kept_days
    night.choose_cities(reading.record.cities)
    for failure in (failure for outcome in night.record.cities.values() for failure in outcome.failures):
        failure.is_overridden = failure.check in night.asked.overrides

    handover = Handover.of(night, reading.tables)
    if name == "catch-up":
        _run(TRAINING, night, handover, reads_every_city=True)
        return
    if is_stopped(name, night.record):
        if earlier and is_unchanged:
            night.record = earlier.record
        else:
            _close(night, handover)
    Handover.of(night, reading.tables).save(night.files, f"{folder}/{name}.json")


def _reading(night: Night) -> Handover:
    """The clean tables and the gates' verdicts. Every city and step that has this input and date shares them."""
    key = work_key(night)
    path = f"{FOLDER}/reading-{key}/reading.json"
    reading = read_handover(night.files, path)
    if not reading or not are_still_kept(night.files, reading.kept_days or []):
        asked = replace(night.asked, cities=(), overrides=())
        with open_night(night.input, night.files, night.day, night.settings, asked) as whole:
            run_jobs(READING, whole)
            whole.keep_data_docs()
            tables = save_tables(whole.engine, whole.files, f"{FOLDER}/reading-{key}", _CLEAN_TABLES)
            reading = Handover.of(whole, tables)
        if work_key(night) != key:  # A file arrived meanwhile. What was read is whole, but is not what the key names.
            return reading
    reading.save(night.files, path)  # Each use keeps it from being pruned for another day.
    return reading


def _continue(name: str, folder: str, night: Night) -> None:
    step = STEPS[name]
    if not (handover := read_handover(night.files, f"{folder}/{step.after}.json")):
        raise UsageError(
            f"This run has no result of the step {step.after!r}. Results are kept for a day, or until someone is "
            "forgotten. Start the run again from its first step."
        )
    night.record, night.forgotten = handover.record, handover.forgotten
    _run(step.jobs, night, handover, reads_every_city=step.reads_every_city)
    tables: dict[str, SavedTable] = handover.tables
    if is_stopped(name, night.record):
        if name not in ("publish", "report"):
            _close(night, handover)
        return
    if step.keeps:
        tables |= save_tables(night.engine, night.files, folder, step.keeps)
    Handover.of(night, tables, handover.drafts).save(night.files, f"{folder}/{name}.json")


def _run(jobs: Sequence[str], night: Night, handover: Handover, *, reads_every_city: bool) -> None:
    restore(night, handover, every_city=reads_every_city, with_drafts=bool({"explore", "stage"} & set(jobs)))
    run_jobs(jobs, night)


def _close(night: Night, handover: Handover) -> None:
    """No later step runs for a blocked city, but its feeds still learn of closures, and its report says why."""
    if night.record.kind == "night":
        with open_night(night.input, night.files, night.day, night.settings, night.asked) as closing:
            closing.record = night.record
            _run(CLOSING, closing, handover, reads_every_city=True)
