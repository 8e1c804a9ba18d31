"""What the adapters share about reading a platform's events."""

import logging
import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

import msgspec

from adapters.channel import MenuEntry

log = logging.getLogger(__name__)
T = TypeVar("T")


def decoded(kind: type[T], events: Iterable[object]) -> list[T]:
    """One of an unknown shape is logged and skipped, so that it cannot hold up the rest."""
    found = []
    for event in events:
        try:
            found.append(msgspec.convert(event, kind))
        except msgspec.ValidationError as error:
            log.warning("Skipped a malformed event (%s.%s): %s", kind.__module__, kind.__name__, error)
    return found


def typed_command(text: str, menu: Sequence[MenuEntry]) -> str | None:
    """Turn "!name arguments" into "/name arguments", for clients that keep "/" to themselves."""
    match = re.fullmatch(r"[!！]([\w-]+)(\s.*)?", text, re.DOTALL)
    if match and any(entry.name == match[1].lower() for entry in menu):
        return f"/{match[1].lower()}{match[2] or ''}"
    return None
