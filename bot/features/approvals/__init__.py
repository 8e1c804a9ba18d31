"""Answers to a turn's questions, and standing approvals."""
