"""The checks between input and a live release."""
