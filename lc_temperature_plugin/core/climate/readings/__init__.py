"""Temperatures that were measured at points, read from tables as users save them. `load` is the way in."""
