"""The `[media]` section."""

import math

from msgspec import Struct

from agent.config import Positive


class MediaError(Exception):
    """Why a file cannot be read, as the end of a sentence."""


class MediaConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    max_mb: Positive = 20  # a larger attachment is not downloaded
    document_chars: Positive = 20_000  # of a document go in the prompt; the model can page through the rest
    transcription_url: str = ""  # the base URL of an OpenAI-compatible API that transcribes voice notes
    transcription_model: str = "whisper-1"  # its name for the model
    transcription_api_key: str = ""  # its key
    transcription_price: float = 0.006  # US dollars a minute, counted in the budgets; 0 for your own server
    whisper: str = "openai/whisper-base"  # or the model of the `voice` extra: a name, a size or a folder

    def __post_init__(self) -> None:
        if self.transcription_url and not self.transcription_url.startswith(("http://", "https://")):
            raise ValueError("`transcription_url` must start with http:// or https://")
        if not 0 <= self.transcription_price < math.inf:
            raise ValueError("`transcription_price` must be a number, zero or more")
