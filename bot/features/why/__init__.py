"""Explains what became of recent messages."""
