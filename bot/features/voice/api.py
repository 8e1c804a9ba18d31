"""Speech through an OpenAI-compatible API, within the budgets."""

import asyncio
import io
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated, Any

import httpx
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from adapters import opus
from agent.models.budget import Budget, CostEstimate, Reservation
from agent.models.types import OverBudget, Spender, Usage
from bot.features.media.service import MediaConfig, MediaError, Recording
from bot.features.voice.config import VoiceConfig
from i18n import english
from memory.errors import Outage
from memory.models.usage import Amount

API_SECONDS = 120
BYTES_A_SECOND = 2000  # of tightly compressed speech, so that a guess at the length is rarely too low
FEWEST_BYTES_A_SECOND = 750  # Opus at its lowest rate


class Billed(Struct):
    seconds: Annotated[float, msgspec.Meta(ge=0)] | None = None


class Transcript(Struct):
    text: str
    usage: Billed | None = None


@dataclass
class SpeechApi:
    _media: MediaConfig
    _voice: VoiceConfig
    _budget: Budget
    _client: httpx.AsyncClient | None = None

    async def transcribe(self, recording: Recording, spender: Spender, language: str) -> str:
        config = self._media
        size = len(recording.content)
        seconds = recording.seconds or size / BYTES_A_SECOND
        estimate = CostEstimate(
            model=config.transcription_model,
            fixed=Amount(),
            each=Amount(config.transcription_price / 60),
            most=math.ceil(recording.seconds or size / FEWEST_BYTES_A_SECOND),
            least=math.ceil(seconds),
        )
        cost = Amount(seconds * estimate.each.dollars)
        async with self._paid(replace(spender, purpose="transcription"), estimate, cost) as reservation:
            answer = await self._post(
                f"{config.transcription_url.rstrip('/')}/audio/transcriptions",
                config.transcription_api_key,
                data={"model": config.transcription_model} | ({"language": language} if language else {}),
                # A file is sent piece by piece.
                files={"file": (recording.name, io.BytesIO(recording.content), recording.media_type)},
            )
            transcript = msgspec.json.decode(answer, type=Transcript)
            if transcript.usage and transcript.usage.seconds:
                reservation.charge(Amount(transcript.usage.seconds * estimate.each.dollars), Usage())
            return transcript.text

    async def speak(self, text: str, spender: Spender, as_note: bool) -> bytes:
        config = self._voice
        cost = Amount(len(text) * config.speech_price / 10**6)
        request = {"model": config.speech_model, "voice": config.speech_voice, "input": text}
        estimate = CostEstimate(model=config.speech_model, fixed=cost)
        async with self._paid(replace(spender, purpose="speech"), estimate, cost):
            sound = await self._post(
                f"{config.speech_url.rstrip('/')}/audio/speech",
                config.speech_api_key,
                json=request | {"response_format": "opus" if as_note else "mp3"},
            )
            if not (opus.seconds(sound) if as_note else sound):
                raise ValueError("it is not the sound that was asked for")
            return sound

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()

    async def _post(self, url: str, key: str, **body: Any) -> bytes:
        if not self._client:
            client = await asyncio.to_thread(httpx.AsyncClient, timeout=API_SECONDS)
            self._client = self._client or client
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return (await self._client.post(url, headers=headers, **body)).raise_for_status().content

    @asynccontextmanager
    async def _paid(
        self, spender: Spender, estimate: CostEstimate, cost: Amount
    ) -> AsyncIterator[Reservation]:
        """Charges `cost` unless the call was turned away: one that is cut off may still be billed."""
        try:
            async with self._budget.reserve(spender, estimate) as reservation:
                reservation.charge(cost, Usage())
                try:
                    yield reservation
                except (httpx.HTTPStatusError, httpx.ConnectError, httpx.ConnectTimeout):
                    reservation.charged = None
                    raise
        except OverBudget:
            raise MediaError(english("a daily spending cap is reached")) from None
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            kind = Outage if status in (402, 408, 429) or status >= 500 else MediaError
            raise kind(english("the speech service answered {status}", status=status)) from None
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise Outage(english("the speech service cannot be reached")) from None
        except (httpx.HTTPError, ValueError):
            raise MediaError(english("the speech service gave no usable answer")) from None
