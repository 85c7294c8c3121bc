"""Tells people what needs action, and when it has cleared."""
