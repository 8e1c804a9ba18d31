"""Keeps a conversation of any length inside the model's window."""
