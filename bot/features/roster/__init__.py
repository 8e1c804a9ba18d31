"""Tells the model where it is, and whom it can reach."""
