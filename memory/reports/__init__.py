"""Queries across every scope, for operators."""
