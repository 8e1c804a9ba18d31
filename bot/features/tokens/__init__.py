"""Tokens for the HTTP API."""
