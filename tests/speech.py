"""Real speech models for tests, and made-up sounds."""

import io
import math
import struct
from functools import cache

import av

from bot.features.media.service import MediaConfig, MediaError
from bot.features.voice.local.models import LocalModels
from tests.support import missing


async def require_speech_models():
    """The default ones for English. They are downloaded once, into the user's cache folder."""
    models = LocalModels(MediaConfig().whisper, {})
    try:
        await models.whisper_folder()
        await models.voice_file("en")
    except MediaError as error:
        missing(str(error))


@cache
def tone(seconds, container="ogg", codec="libopus", loudness=8000):
    with av.open(sound := io.BytesIO(), "w", container) as file:
        stream = file.add_stream(codec, 16_000, layout="mono")
        frame = av.AudioFrame("s16", "mono", count := int(16_000 * seconds))
        frame.sample_rate = 16_000
        frame.planes[0].update(
            struct.pack(f"<{count}h", *(int(loudness * math.sin(n / 8)) for n in range(count)))
        )
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return sound.getvalue()
