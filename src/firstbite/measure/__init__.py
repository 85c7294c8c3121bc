"""Measuring feeds on a user's own logs."""
