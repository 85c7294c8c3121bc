"""Measures the CPU seconds that Great Expectations adds to a night, on a simulated launch.

    uv run python benchmarks/gate_cost.py

It is a fixed cost: the suites judge profiles and samples, whose size does not follow the number of events.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib import import_module

from firstbite.cli.inputs import open_input
from firstbite.engines.duck import DuckEngine
from firstbite.gates.contracts import check_tables
from firstbite.gates.suites import PROFILE_SUITES, SuiteRunner
from firstbite.ingest.load import load_input
from firstbite.scratch import scratch_folder
from firstbite.simulate.exports import simulate_tables, write_tables
from firstbite.simulate.story import LAUNCH, NEW_TOWN, OLDER_TOWNS
from firstbite.store.folder import Folder


@contextmanager
def timed(work: str) -> Iterator[None]:
    started = time.process_time()
    yield
    print(f"{work}: {time.process_time() - started:.2f} s")


def main() -> None:
    day, runner = LAUNCH + timedelta(2), SuiteRunner()
    with scratch_folder() as folder:
        write_tables(simulate_tables([OLDER_TOWNS[0], NEW_TOWN], LAUNCH - timedelta(5), day, scale=0.2), folder / "in")
        source, settings = open_input(folder / "in", None)
        with DuckEngine(day, settings) as engine:
            load_input(engine, source, settings, day)
            cities = engine.frame("SELECT city FROM cities")
            with timed("Import"):
                import_module("firstbite.gates.validation")
            with timed("The tables' contracts, with their samples"):
                check_tables(engine, runner, cities.city)
        with timed("The profiles' suites"):
            for suite in PROFILE_SUITES:
                runner.failures(suite, cities)
        with timed("Data Docs"):
            runner.write_data_docs(Folder(folder), "data_docs")


if __name__ == "__main__":
    main()
