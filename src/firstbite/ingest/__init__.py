"""From files as people export them to clean tables."""
