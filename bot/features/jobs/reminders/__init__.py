"""Reminders as people speak of them: by their words, for somebody, at a time within a sentence."""
