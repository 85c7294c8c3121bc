"""The steps of a night, one module each. The runner loads them by name."""
