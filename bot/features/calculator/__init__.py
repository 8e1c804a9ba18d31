"""Exact arithmetic, for every role and with no sandbox."""
