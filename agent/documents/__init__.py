"""Turns files into text, each kind with its library. All but `reading.py` run in the reader's process."""
