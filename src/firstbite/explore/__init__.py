"""The launch calendar and exploration."""
