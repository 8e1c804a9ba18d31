"""The child process that runs Whisper."""

import io
from functools import lru_cache, partial

import av
import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.vad import get_vad_model
from numpy.typing import NDArray

from agent.models.local.children import cores
from bot.features.voice.local.messages import MOST_MINUTES, Answer, Listen, serve

RATE = 16_000
SHORT_SECONDS = 20  # up to this, somebody is waiting, and speed comes first
SURE_OF_LANGUAGE = 0.8
LEAST_CONFIDENCE = -1.5  # the mean logarithm of its tokens' probabilities
# FFmpeg also knows playlists, and would open the files and addresses that one names.
CONTAINERS = "ogg,wav,mp3,mov,matroska,aac,flac,amr,aiff,caf,asf"


@lru_cache(1)
def load(folder: str) -> WhisperModel:
    return WhisperModel(
        folder, "cpu", compute_type="int8", cpu_threads=min(cores(), 4), local_files_only=True
    )


def decode(sound: bytes) -> NDArray[np.float32] | None:
    """`None` if it is too long. One that is cut short gives what it has."""
    resampler = av.AudioResampler("s16", "mono", RATE)
    samples = bytearray()
    with av.open(io.BytesIO(sound), "r", options={"format_whitelist": CONTAINERS}) as container:
        try:
            for frame in container.decode(audio=0):
                for resampled in resampler.resample(frame):
                    samples += resampled.to_ndarray().tobytes()
                if len(samples) > 2 * RATE * 60 * MOST_MINUTES:
                    return None
        except av.InvalidDataError:
            if not samples:
                raise
    return np.frombuffer(samples, np.int16).astype(np.float32) / np.float32(2**15)


def listen(request: Listen) -> Answer:
    model = load(request.model)
    if not request.sound:
        get_vad_model()
        return Answer()
    try:
        samples = decode(request.sound)
    except (av.FFmpegError, IndexError, ValueError):
        return Answer(undecodable=True)
    if samples is None:
        return Answer(too_long=True)
    is_long = len(samples) > RATE * SHORT_SECONDS
    transcribe = partial(
        model.transcribe,
        samples,
        beam_size=5 if is_long else 1,
        temperature=[0, 0.4, 0.8] if is_long else 0,  # each further one is a retry, which noise always gets
        without_timestamps=not is_long,
        vad_filter=True,
    )
    segments, found = transcribe(request.language if request.is_known else None)
    if found.language_probability < SURE_OF_LANGUAGE:  # the segments are lazy, so little is done twice
        segments, _ = transcribe(request.language)
    # In noise, Whisper makes up words with little confidence.
    return Answer("".join(one.text for one in segments if one.avg_logprob > LEAST_CONFIDENCE).encode())


if __name__ == "__main__":
    serve(Listen, listen)
