"""Imports all that a night does, for the process that tests/failing_runs.py forks from."""

from importlib import import_module

from firstbite.gates.suites import _great_expectations
from firstbite.runner import NIGHTLY

for job in NIGHTLY:
    import_module(f"firstbite.jobs.{job}")
_great_expectations()
