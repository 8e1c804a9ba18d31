"""Lasting facts: remembering, sharing and forgetting."""
