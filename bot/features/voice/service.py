"""Speech to text and back, through the API that the config names, or else on this machine."""

import asyncio
from collections.abc import Awaitable
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

from agent.models.budget import Budget
from agent.models.types import Spender
from bot.features.media.service import MediaConfig, MediaError, Recording
from bot.features.voice.config import VoiceConfig
from bot.features.voice.local import models
from i18n import current_language, english, tr, tr_noop
from memory.search import languages

if TYPE_CHECKING:
    from bot.features.voice.api import SpeechApi

MOST_CHARACTERS = 4000  # some four minutes, and within what OpenAI takes in one request
TELLING_BYTES = 20  # a shorter text, such as "Okay", shows no language
REST_IN_TEXT = tr_noop("The rest is in the text.")
INSTALL = "run pip install '.[voice]' in Mynah's checkout"


class NotSetUp(MediaError):
    def __init__(self) -> None:
        super().__init__(english("voice is not set up; the operator can add it with `mynah setup`"))


class Speech:
    """Its methods raise `MediaError` or `Outage`, whose text is the end of a sentence."""

    def __init__(self, media: MediaConfig, config: VoiceConfig, budget: Budget) -> None:
        self.config = config
        self.local = models.LocalModels(media.whisper, config.voices)
        self._media = media
        self._budget = budget

    @cached_property
    def can_listen(self) -> bool:
        return bool(self._media.transcription_url or (self._media.whisper and models.can_listen()))

    @cached_property
    def can_speak(self) -> bool:
        return bool(self.config.speech_url) or models.can_speak()

    @cached_property
    def _api(self) -> "SpeechApi":
        from bot.features.voice.api import SpeechApi

        return SpeechApi(self._media, self.config, self._budget)

    async def transcribe(self, recording: Recording, spender: Spender, language: str = "") -> str:
        """Empty if it has no words. Without a `language` that is found out, which takes longer."""
        if not self.can_listen:
            raise NotSetUp
        if not recording.content:
            return ""
        if self._media.transcription_url:
            return (await self._api.transcribe(recording, spender, language)).strip()
        likely = language or current_language()
        return (await self.local.transcribe(recording.content, likely, bool(language), spender.scope)).strip()

    async def speak(
        self, sentences: list[str], spender: Spender, *, language: str = "", as_note: bool = True
    ) -> bytes:
        """Ogg/Opus, or else a format that every browser plays. Of a long text, only the beginning."""
        if not self.can_speak:
            raise NotSetUp
        fitting = sum(end <= MOST_CHARACTERS for end in accumulate(len(one) + 1 for one in sentences))
        if sentences[fitting:]:
            sentences = [*sentences[:fitting], tr(REST_IN_TEXT)]
        if self.config.speech_url:
            return await self._api.speak("\n".join(sentences), spender, as_note)
        language = language or self.language_of(" ".join(sentences))
        if language not in self.local.voices:
            raise MediaError(english("I have no voice for that language"))
        return await self.local.speak(sentences, language, spender.scope, as_note)

    def language_of(self, text: str) -> str:
        """The reader's, unless the text is plainly in another: the model answers as it was addressed."""
        reader = current_language()
        guessed = languages.guess(text) if len(text.encode()) >= TELLING_BYTES else ""
        is_all_kanji = (guessed, reader) == ("zh", "ja")
        return reader if guessed in ("", languages.OTHER) or is_all_kanji else guessed

    async def warm_up(self, spender: Spender) -> None:
        """Load the local models that are in use, so that the first words need not wait for them."""
        if not (self.can_listen and self.can_speak):
            raise NotSetUp
        loading: list[Awaitable[object]] = []
        if not self._media.transcription_url:
            loading.append(self.local.transcribe(b"", "", False, spender.scope))
        if not self.config.speech_url:
            loading.append(self.local.speak(["1"], current_language(), spender.scope, as_note=False))
        await asyncio.gather(*loading)

    async def close(self) -> None:
        await self.local.close()
        if "_api" in vars(self):
            await self._api.close()
