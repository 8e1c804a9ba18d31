"""The reasons for a turn's end that are read back later, each with the one text that stands for it."""

import re
from enum import Enum


class Reason(Enum):
    """The texts are stored in `inbox.reason`, so they never change. `{}` holds an id or a name."""

    STRANGER = "user {} is not allowed", "Approve their code with /pair, or add {} to `allow`."
    UNKNOWN_ROOM = "room {} is not allowed", "Send /room allow there, or add {} to `rooms`."
    BLOCKED = "user {} is blocked", "/unblock lets them in again."
    NOT_MENTIONED = "Mynah was not mentioned", "Mention it, or send /room mention off there."
    TOO_LONG = "it is too long", "Send it as a file, or raise `message_chars` under [chat]."
    EMPTY = "it is empty"
    FROM_BOT = "it came from a bot"
    EDIT = "it is an edit, and answer_edits is off"
    ERASED = "its sender's data has been erased since"
    JOINED = "part of turn {}"
    INTERNAL_ERROR = "internal error: {}"

    def __init__(self, template: str, advice: str = "") -> None:
        self._template = template
        self._advice = advice

    def text(self, subject: object = "") -> str:
        return self._template.format(subject)

    def subject_in(self, stored: str) -> str | None:
        """What `text` was given, or `None` if `stored` is another reason."""
        match = re.fullmatch(re.escape(self._template).replace(r"\{\}", "(.+)"), stored)
        return "".join(match.groups()) if match else None

    @classmethod
    def advice_for(cls, stored: str) -> str:
        found = ((reason, reason.subject_in(stored)) for reason in cls)
        return next((reason._advice.format(subject) for reason, subject in found if subject is not None), "")
