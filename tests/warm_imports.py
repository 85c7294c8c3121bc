"""Imports all that a night does, for the process that tests/failing_runs.py forks from."""

import firstbite.pipeline.run  # noqa: F401
from firstbite.gates.suites import _great_expectations

_great_expectations()
