"""The kinds of turn that people start, and what the gateway knows of commands."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from msgspec import Struct
from sqlalchemy import Connection

from adapters.envelope import Envelope
from memory import inbox
from memory.inbox import Turn
from memory.people import Role
from memory.turn_kinds import TurnKind

COMMAND_PATTERN = re.compile(r"\s*/([a-z][\w-]*)(?:\s+(.*))?", re.I | re.S | re.A)


class Incoming(Struct, omit_defaults=True):
    envelope: Envelope
    instructions: str = ""  # an API client's system messages
    unattended: bool = False  # its sender cannot answer questions


MESSAGE = TurnKind(inbox.MESSAGE, Incoming)
COMMAND = TurnKind(inbox.COMMAND, Incoming)
PASSED_ON = TurnKind("passed-on", Incoming, instant=True)  # a message for its sender's background work
SPOKEN = (MESSAGE.name, PASSED_ON.name)  # the kinds that can steer a turn, or answer its question


@dataclass(frozen=True, kw_only=True)
class CommandRules:
    role: Role | None = "member"  # with `None`, a room's guests may also use it in a direct chat
    immediate: bool = False  # it skips the chat's queue
    # It changes the transcript: it never passes a turn that waits out an outage, and stops one that asks.
    in_order: bool = False
    # Given its argument, says whether a stranger may use it, such as with a valid code.
    admission_check: Callable[[Connection, str], bool] | None = None


def envelope_of(turn: Turn) -> Envelope:
    return MESSAGE.payload_of(turn).envelope


def parse_command(text: str) -> tuple[str, str]:
    """The name and the argument. Both are empty if the text is no command."""
    match = COMMAND_PATTERN.fullmatch(text)
    return (match[1].lower(), (match[2] or "").strip()) if match else ("", "")
