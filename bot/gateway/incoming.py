"""The kinds of turn that people start, and what the gateway knows of commands."""

import re
import unicodedata
from collections.abc import Callable, Container
from dataclasses import dataclass

from msgspec import Struct
from sqlalchemy import Connection

from adapters.envelope import Envelope
from memory import inbox
from memory.inbox import Turn
from memory.people import Role
from memory.turn_kinds import TurnKind

COMMAND_PATTERN = re.compile(r"\s*[/／]([A-Za-zＡ-Ｚａ-ｚ][-\w]*)(?:\s+(.*))?", re.S)
# As keyboards for Chinese and Japanese type keywords, numbers and codes. Inside other text they are kept.
FULL_WIDTH_WORD = re.compile(r"[!-~！-～]+")
UNSPACED_ARGUMENT = re.compile(r"\s*[/／]([A-Za-zＡ-Ｚａ-ｚ]+)(?=[\u3040-\u30ff\u3400-\u9fff])")


class Incoming(Struct, omit_defaults=True):
    envelope: Envelope
    instructions: str = ""  # an API client's system messages
    unattended: bool = False  # its sender cannot answer questions
    encrypted: str = ""  # the whole of a command that holds a secret; the envelope has only its name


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
    overtakes: bool = False  # it never calls the model, so it need not wait behind an open approval
    # Given its argument, says whether a stranger may use it, such as with a valid code.
    admission_check: Callable[[Connection, str], bool] | None = None
    # Given its argument, says whether to store it encrypted, and to delete its message afterwards.
    holds_secret: Callable[[str], bool] | None = None


def envelope_of(turn: Turn) -> Envelope:
    return MESSAGE.payload_of(turn).envelope


def parse_command(text: str) -> tuple[str, str]:
    """The name and the argument. Both are empty if the text is no command."""
    match = COMMAND_PATTERN.fullmatch(text)
    if not (match and (name := _narrow(match[1]).lower()).isascii()):
        return "", ""
    argument = (match[2] or "").strip().replace("\u3000", " ")
    return name, re.sub(r"\S+", _narrow_word, argument) if not argument.isascii() else argument


def with_space_after_command(text: str, names: Container[str]) -> str:
    """Chinese and Japanese leave it out: "/remind明天". Only a known name counts, as "/tmp里" is a path."""
    match = UNSPACED_ARGUMENT.match(text)
    return f"{match[0]} {text[match.end() :]}" if match and _narrow(match[1]).lower() in names else text


def _narrow(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _narrow_word(word: re.Match[str]) -> str:
    return _narrow(word[0]) if FULL_WIDTH_WORD.fullmatch(word[0]) else word[0]
