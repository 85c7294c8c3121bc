"""The routes, one module for each tab."""
