"""Turns a voice note into text, through an API or a local Whisper."""

import asyncio
import io
import math
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import httpx
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agent import processes
from agent.context import TurnContext
from agent.models.budget import CostEstimate, Reservation
from agent.models.types import OverBudget, Usage
from bot.features.media.config import MediaConfig, MediaError
from i18n import english
from memory.errors import Outage
from memory.models.usage import Amount

API_SECONDS = 120
WHISPER_STALL = 60  # seconds; its first run waits for a download
BYTES_A_SECOND = 2000  # of tightly compressed speech, so that a guess at the length is rarely too low
FEWEST_BYTES_A_SECOND = 750  # Opus at its lowest rate
_one_whisper = asyncio.Lock()  # each takes all the cores, and hundreds of megabytes


class Billed(Struct):
    seconds: Annotated[float, msgspec.Meta(ge=0)] | None = None


class Transcript(Struct):
    text: str
    usage: Billed | None = None


async def transcribe(
    config: MediaConfig, context: TurnContext, name: str, media_type: str, content: bytes
) -> str:
    if config.transcription_url:
        text = await _through_api(config, context, name, media_type, content)
    elif config.whisper:
        async with _one_whisper:
            text = await _locally(config.whisper, content)
    else:
        raise MediaError(
            english("no transcription is set up; the operator can add it under [media] in the config")
        )
    if not text.strip():
        raise MediaError(english("I heard no words in it"))
    return text.strip()


async def _through_api(
    config: MediaConfig, context: TurnContext, name: str, media_type: str, content: bytes
) -> str:
    estimate = CostEstimate(
        model=config.transcription_model,
        fixed=Amount(),
        each=Amount(config.transcription_price / 60),
        most=math.ceil(len(content) / FEWEST_BYTES_A_SECOND),
        least=math.ceil(len(content) / BYTES_A_SECOND),
    )
    spender = replace(context.spender, purpose="transcription")
    try:
        async with context.models.budget.reserve(spender, estimate) as reservation:
            return await _post(config, reservation, name, media_type, content)
    except OverBudget:
        raise MediaError(english("a daily spending cap is reached")) from None


async def _post(
    config: MediaConfig, reservation: Reservation, name: str, media_type: str, content: bytes
) -> str:
    seconds = len(content) / BYTES_A_SECOND  # also for a call that is cut off, which may still be billed
    key = config.transcription_api_key
    try:
        async with await asyncio.to_thread(httpx.AsyncClient, timeout=API_SECONDS) as client:
            response = await client.post(
                f"{config.transcription_url.rstrip('/')}/audio/transcriptions",
                headers={"Authorization": f"Bearer {key}"} if key else {},
                data={"model": config.transcription_model},
                files={"file": (name, io.BytesIO(content), media_type)},  # a file is sent piece by piece
            )
        transcript = msgspec.json.decode(response.raise_for_status().content, type=Transcript)
        if transcript.usage and transcript.usage.seconds:
            seconds = transcript.usage.seconds
        return transcript.text
    except httpx.HTTPStatusError as error:
        seconds = 0
        status = error.response.status_code
        kind = Outage if status in (402, 408, 429) or status >= 500 else MediaError
        raise kind(english("the transcription service answered {status}", status=status)) from None
    except (httpx.ConnectError, httpx.ConnectTimeout):
        seconds = 0
        raise Outage(english("the transcription service cannot be reached")) from None
    except (httpx.HTTPError, ValueError):
        raise MediaError(english("the transcription service gave no usable answer")) from None
    finally:
        if seconds:
            reservation.charge(Amount(seconds / 60 * config.transcription_price), Usage())


async def _locally(model: str, content: bytes) -> str:
    if not find_spec("faster_whisper"):
        raise MediaError(
            english("Whisper is not installed; the operator can run `pip install '.[whisper]'` for it")
        )
    program = Path(__file__).with_name("listener.py")
    text = await processes.run_python("Whisper", program, model, given=content, stall=WHISPER_STALL)
    if text is None:
        raise MediaError(english("Whisper could not transcribe it; the operator's log says why"))
    return text.decode()
