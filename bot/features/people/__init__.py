"""Admitting people and rooms, and their roles."""
