"""The program that runs Whisper: the model's name as its argument, audio on stdin, text on stdout."""

import io
import os
import sys

from faster_whisper import WhisperModel


def load(name: str) -> WhisperModel:
    """Left to itself, the library would ask Hugging Face for a newer model at every voice note."""
    try:
        return WhisperModel(name, compute_type="int8", local_files_only=True)
    except (OSError, RuntimeError):  # it is not there, or only in part
        return WhisperModel(name, compute_type="int8")


if __name__ == "__main__":
    audio = io.BytesIO(sys.stdin.buffer.read())
    segments, _ = load(os.path.expanduser(sys.argv[1])).transcribe(audio, vad_filter=True)
    sys.stdout.buffer.write("".join(segment.text for segment in segments).encode())
