"""Log lines that carry their turn's id, and never a secret."""

import logging
import sys
from collections.abc import Callable
from contextvars import ContextVar

import msgspec

current_turn: ContextVar[int | None] = ContextVar("turn", default=None)
OUR_PACKAGES = ("adapters", "agent", "bot", "memory", "proxies", "scheduler")
CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160), 0x2028, 0x2029)}


class Formatter(logging.Formatter):
    def __init__(self, redact: Callable[[str], str], as_json: bool) -> None:
        super().__init__()
        self._redact = redact
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        when = self.formatTime(record, "%Y-%m-%dT%H:%M:%S%z")
        turn = current_turn.get()
        message = self._redact(record.getMessage())
        trace = self._redact(self.formatException(record.exc_info)) if record.exc_info else ""
        if self._as_json:
            fields = {"time": when, "level": record.levelname, "logger": record.name, "turn": turn}
            return msgspec.json.encode(fields | {"message": message, "trace": trace or None}).decode()
        # Escaped and indented, so that no name or error text can pass for a line of its own.
        first = f"{when} {record.levelname} {record.name}{f' turn={turn}' if turn else ''} {message}"
        return "\n    ".join(line.translate(CONTROLS) for line in (first, *trace.splitlines()))


def configure(redact: Callable[[str], str], level: int, as_json: bool = False) -> None:
    """Libraries stay at WARNING: below that they print URLs with tokens, and people's messages."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(Formatter(redact, as_json))
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    for package in OUR_PACKAGES:
        logging.getLogger(package).setLevel(level)
