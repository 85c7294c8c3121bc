"""Imports all that a night does, for the process that tests/support/failing_runs.py forks from."""

import firstbite.gates.validation
import firstbite.pipeline.run  # noqa: F401
