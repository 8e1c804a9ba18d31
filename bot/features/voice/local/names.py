"""The speech models' names, and where they are kept."""

import re
from pathlib import Path

from agent.models.local.files import cache_folder

ORIGINAL_WHISPER = "openai/whisper-"  # these are converted after their download
VOICES_REPO = "rhasspy/piper-voices"
VOICE = re.compile(r"[a-z]{2,3}_[A-Z]{2}-\w+-(?:x_low|low|medium|high)")
VOICES = {
    "en": "en_US-ljspeech-medium",
    "zh": "zh_CN-huayan-medium",
    "de": "de_DE-thorsten-medium",
    "es": "es_ES-davefx-medium",
    "fr": "fr_FR-siwis-medium",
    "pt": "pt_BR-faber-medium",
    "ru": "ru_RU-denis-medium",
    "ja": "ja_JP-hi_fi_captain-medium",
}


def folder_of(name: str) -> Path:
    return cache_folder() / "speech" / name.replace("/", "--")
