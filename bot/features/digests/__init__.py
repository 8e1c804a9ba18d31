"""Summaries of what is new in a chat, and the admins' usage report."""
