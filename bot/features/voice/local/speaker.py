"""The child process that runs Piper."""

import io
from functools import lru_cache

import av
import numpy as np
from piper import PiperVoice

from bot.features.voice.local.messages import Answer, Speak, serve

PAUSE_SECONDS = 0.2  # after each sentence
BITS_A_SECOND = 32_000


@lru_cache(2)
def load(path: str) -> PiperVoice:
    return PiperVoice.load(path)


def speak(request: Speak) -> Answer:
    voice = load(request.voice)
    rate = voice.config.sample_rate
    pause = np.zeros(int(rate * PAUSE_SECONDS), np.int16)
    sound = io.BytesIO()
    with av.open(sound, "w", "ogg" if request.as_note else "wav") as container:
        if request.as_note:
            stream = container.add_stream("libopus", 48_000, layout="mono", bit_rate=BITS_A_SECOND)
        else:
            stream = container.add_stream("pcm_s16le", rate, layout="mono")
        for sentence in (chunk for line in request.lines for chunk in voice.synthesize(line)):
            samples = np.concatenate([sentence.audio_int16_array, pause])
            frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
            frame.sample_rate = rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return Answer(sound.getvalue())


if __name__ == "__main__":
    serve(Speak, speak)
