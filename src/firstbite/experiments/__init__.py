"""Judging policies from the impression log: A/B tests, replay, and whether the log can be trusted for them."""
