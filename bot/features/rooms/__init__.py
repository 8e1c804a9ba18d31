"""A room's settings, and reading its past."""
