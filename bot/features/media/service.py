"""What the feature that transcribes voice notes is given, and what it provides."""

from typing import Protocol

from msgspec import Struct

from agent.models.types import Spender
from bot.features.media.config import MediaConfig, MediaError

__all__ = ["MediaConfig", "MediaError", "Recording", "Transcriber"]


class Recording(Struct, frozen=True):
    name: str
    media_type: str
    content: bytes
    seconds: float | None = None  # where that is known without decoding it


class Transcriber(Protocol):
    async def transcribe(self, recording: Recording, spender: Spender) -> str:
        """Empty if it has no words. Raises `MediaError` or `Outage`."""
