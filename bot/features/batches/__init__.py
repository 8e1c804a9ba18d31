"""Runs a file of prompts, and gives their trajectories."""
