"""Moves a home to PostgreSQL, and accepts another database."""
