"""Learns from failed tool calls at night."""
