"""Clears away the records of finished work."""
