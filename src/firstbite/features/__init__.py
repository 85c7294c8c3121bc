"""Features and scores. Training and serving both use this code, so it needs only NumPy-level libraries."""
