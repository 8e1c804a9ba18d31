"""Shares skills and notes with other installs."""
