"""Fitting models and deciding whether they go live."""
