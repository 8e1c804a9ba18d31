"""Lets a model that is too small to write tool calls act all the same, through an output layer of its own."""
