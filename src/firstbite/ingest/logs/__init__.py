"""Cleans the orders, actions and impressions into the lake. A night cleans only the days whose inputs changed."""
