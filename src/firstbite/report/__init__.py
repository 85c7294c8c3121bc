"""The daily launch report."""
