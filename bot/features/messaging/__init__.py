"""The tools with which the model asks and writes to people."""
