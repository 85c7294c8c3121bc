"""The launch team's web pages."""
