"""Sums up the impression log a day at a time, and keeps each day, so that a night cleans only the days that changed."""
