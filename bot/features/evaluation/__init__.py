"""Tries a model on everyday tasks, and judges it by what was stored or sent."""
