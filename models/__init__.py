"""A folder a model: its spec and its card."""
