"""What the parent and the children say to each other."""

from collections.abc import Callable
from typing import TypeVar

import msgspec
from msgspec import Struct

from agent import parser_loop

MOST_MEMORY_MB = 16_000
MOST_MINUTES = 60  # of a recording
T = TypeVar("T")


class Listen(Struct):
    model: str  # a folder
    sound: bytes  # without any, the model is only loaded
    language: str
    is_known: bool  # or else `language` is only the likely one


class Speak(Struct):
    voice: str  # a file
    lines: list[str]
    as_note: bool  # Ogg/Opus, or else WAV


class Answer(Struct):
    content: bytes = b""
    undecodable: bool = False
    too_long: bool = False
    fault: str = ""  # for the operator's log


def serve(shape: type[T], answer: Callable[[T], Answer]) -> None:
    def answered(request: bytes) -> bytes:
        try:
            return msgspec.msgpack.encode(answer(msgspec.msgpack.decode(request, type=shape)))
        except Exception as error:
            return msgspec.msgpack.encode(Answer(fault=f"{type(error).__name__}: {error}"))

    parser_loop.serve(answered, MOST_MEMORY_MB)
