"""Walks the graph one job to a process, as a scheduler does. Each job goes on from the receipt of the one before."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from firstbite.errors import UsageError
from firstbite.pipeline.context import RunContext
from firstbite.pipeline.fingerprint import fingerprint
from firstbite.pipeline.graph import JOBS, upstream
from firstbite.pipeline.job import Job
from firstbite.pipeline.outputs import Promotion, Reports
from firstbite.pipeline.receipts import FOLDER, Receipt
from firstbite.pipeline.run import recorded
from firstbite.pipeline.training import is_training_due
from firstbite.store.lake.parts import sound_sizes
from firstbite.store.runs import RunRecord

CATCH_UP = "catch-up"  # All of training, if it is overdue.


def run_step(name: str, run_id: str, context: RunContext) -> RunRecord:
    """Runs a job, after any before it that this run lacks. `run_id` is any text that only one run's steps share."""
    if name not in (*JOBS, CATCH_UP):
        raise UsageError(f"There is no step {name!r}. There are: {', '.join(JOBS)} and {CATCH_UP}.")
    # The day of grace leaves training to the weekly run, if that is on time.
    if name == CATCH_UP and not is_training_due(context, context.settings.training.every_days + 1):
        return context.record
    context.record.kind = "night" if context.options.cities else "training"
    target = JOBS["promote" if name == CATCH_UP else name]
    jobs = upstream(target, without=[Promotion] if target.scope == "city" else [])
    shared, per_run = [job for job in jobs if job.scope == "input"], [job for job in jobs if job.scope != "input"]
    identity = repr([run_id, context.day, sorted(context.options.cities)])
    folder = f"{FOLDER}/{hashlib.sha256(identity.encode()).hexdigest()[:20]}"

    for done in range(len(per_run) - 1, 0, -1) if name != CATCH_UP else ():
        if receipt := Receipt.read(context.store, f"{folder}/{per_run[done - 1].name}.json"):
            if not receipt.record.is_blocked:
                return _run_own(per_run[done:], receipt, folder, context)
            break
    receipt = _run_shared(shared, context)
    if not per_run:
        return receipt.record
    record = receipt.record.model_copy(update={"kind": context.record.kind, "run_id": context.record.run_id})
    record.read_in = receipt.record.folder
    if earlier := Receipt.read(context.store, f"{folder}/{per_run[0].name}.json"):
        if earlier.record.read_in == record.read_in and earlier.record.is_blocked and not context.options.overrides:
            return earlier.record  # It is still waiting, and nothing has come.
        record.run_id = earlier.record.run_id  # However long it waits, a run leaves one record.
    return _run_own(per_run, receipt.model_copy(update={"record": record}), folder, context)


def _run_shared(jobs: Sequence[Job], context: RunContext) -> Receipt:
    """Runs the jobs that depend on the input alone, unless some run has done so with the same files and date."""
    folder, store = f"{FOLDER}/{(version := fingerprint(context))}", context.store
    receipt = Receipt(record=RunRecord(date=context.day, kind="input"), forgotten=context.forgotten)
    left, receipts = list(jobs), {}
    for done, job in reversed(list(enumerate(jobs, 1))):
        if (stored := Receipt.read(store, f"{folder}/{job.name}.json")) and _is_whole(stored, context):
            receipt, left = stored, left[done:]
            receipt.write(store, f"{folder}/{job.name}.json")  # Each use keeps it from being pruned for another day.
            break
    if not left:
        return receipt
    run = receipt.resume(replace(context, options=replace(context.options, cities=(), overrides=())), every_city=True)
    with recorded(run.context):
        receipt.record.kind = "night"  # So that `status` tells of an error here.
        for job in left:
            run.get(job.writes)
            receipt = receipts[job.name] = receipt.after(job, run, folder)
        run.context.save_data_docs()
        receipt.record.kind = "input"
    if fingerprint(context) == version:  # Or a file arrived meanwhile, and what was read is not what the name says.
        for name, written in receipts.items():
            written.write(store, f"{folder}/{name}.json")
    return receipt


def _is_whole(receipt: Receipt, context: RunContext) -> bool:
    sizes = sound_sizes(context.store) | sound_sizes(context.store, FOLDER)
    return all(sizes.get(part.path) == part.size for table in receipt.tables.values() for part in table.parts)


def _run_own(jobs: Sequence[Job], receipt: Receipt, folder: str, context: RunContext) -> RunRecord:
    later = {f"{name}.json" for name in list(JOBS)[list(JOBS).index(jobs[0].name) + 1 :]}
    for name in later.intersection(context.store.names(folder)):  # They are of an earlier try.
        context.store.delete(f"{folder}/{name}")
    run = receipt.resume(context, every_city=any(job.reads_every_city for job in jobs))
    if jobs[-1].scope == "city":  # Training has steps of its own.
        run.outputs[Promotion] = Promotion()
    with recorded(run.context):
        for job in jobs:
            run.get(job.writes)
            if receipt.record.is_blocked:
                break
            receipt = receipt.after(job, run, folder)
            receipt.write(context.store, f"{folder}/{job.name}.json")
        run.context.save_data_docs()
        if receipt.record.is_blocked and receipt.record.kind == "night":
            # No later step runs for a blocked city, but its feeds still learn of closures, and its report says why.
            closing = receipt.resume(context, every_city=True)
            closing.outputs |= run.outputs | {Promotion: Promotion()}
            closing.get(Reports)
        if receipt.record.is_blocked and job.scope == "run":
            receipt.write(context.store, f"{folder}/{job.name}.json")
    return receipt.record
