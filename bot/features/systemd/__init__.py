"""Runs Mynah as a systemd service."""
