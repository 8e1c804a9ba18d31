"""Tells the admins of strangers and rooms that wait to be let in."""
