"""Turning the night's tables into the files of a release."""
