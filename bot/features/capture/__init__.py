"""Picks lasting facts out of conversations, in the background."""

from bot.features.capture.service import queue_reviews

__all__ = ["queue_reviews"]
