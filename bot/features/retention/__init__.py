"""Deletes old conversations, if the config asks for that."""
