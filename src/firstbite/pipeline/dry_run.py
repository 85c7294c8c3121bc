"""Walks the graph against a store that is thrown away, for the commands that publish nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date

from firstbite.config import Settings
from firstbite.learn.training import Logs
from firstbite.pipeline.context import RunOptions, open_context
from firstbite.pipeline.outputs import ChosenCities, CleanTables, Promotion, Verdicts
from firstbite.pipeline.run import Run
from firstbite.pipeline.training import training_logs
from firstbite.scratch import scratch_folder
from firstbite.store.files import Files
from firstbite.store.folder import Folder


class DryRun(Run):
    @property
    def clean(self) -> CleanTables:
        return self.get(CleanTables)

    @property
    def logs(self) -> Logs:
        return training_logs(self.context, self.clean, self.get(Verdicts))


@contextmanager
def dry_run(
    source: Files,
    day: date,
    settings: Settings,
    options: RunOptions,
    *,
    validate: bool = False,
    forgotten: frozenset[str] = frozenset(),
) -> Iterator[DryRun]:
    """Reads the input, and yields a run from which any later output can be had. It trains no model."""
    with scratch_folder() as store, open_context(source, Folder(store), day, settings, options) as context:
        given = [Promotion()] if validate else [Promotion(), Verdicts()]
        run = DryRun(replace(context, keeps_tables=False, forgotten=forgotten), given)
        run.get(ChosenCities)
        yield run
