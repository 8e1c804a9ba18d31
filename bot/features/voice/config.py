"""The `[voice]` section. Transcription has its settings in `[media]`."""

import math
from typing import Literal

from msgspec import Struct

Mode = Literal["on", "off", "auto"]


class VoiceConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    replies: Mode = "auto"  # until /voice changes it: "on", "off", or "auto" to answer voice notes aloud
    speech_url: str = ""  # the base URL of an OpenAI-compatible API that speaks; else the `voice` extra does
    speech_model: str = "tts-1"  # its name for the model
    speech_voice: str = "nova"  # and for the voice
    speech_api_key: str = ""  # its key
    speech_price: float = 15  # US dollars a million characters, counted in the budgets; 0 for your own server
    voices: dict[str, str] = {}  # for the extra, by language: a Piper voice's name, or its .onnx file

    def __post_init__(self) -> None:
        if self.speech_url and not self.speech_url.startswith(("http://", "https://")):
            raise ValueError("`speech_url` must start with http:// or https://")
        if not 0 <= self.speech_price < math.inf:
            raise ValueError("`speech_price` must be a number, zero or more")
