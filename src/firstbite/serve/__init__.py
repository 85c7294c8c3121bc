"""Feeds over HTTP, and the log of what was shown."""
