"""Importing this imports Great Expectations, for the process that tests/failing_runs.py forks from."""

from firstbite.gates.suites import _great_expectations

_great_expectations()
