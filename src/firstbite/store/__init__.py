"""Immutable files, and the logs that say which of them are live."""
