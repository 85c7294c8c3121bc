"""Exploration and starter lists, as the client applies them, and the policy that sets the weights."""
