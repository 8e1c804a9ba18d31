"""Erases a person from a database and its home, and from the copies of both."""
