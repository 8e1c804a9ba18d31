"""Keeps a home and its database together, when either was restored, lost or mistaken for another."""
