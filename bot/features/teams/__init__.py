"""Resident agents, workers and recipes, and the tools with which they work together."""
