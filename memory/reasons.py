"""The reasons for a turn's end that are read back later, each with the one text that stands for it."""

import re
from enum import Enum

from i18n import english


class Reason(Enum):
    """The texts are stored in `inbox.reason`, so they never change. `{id}` holds an id or a name."""

    STRANGER = (
        english("user {id} is not allowed"),
        english("Approve their code with /pair, or add {id} to `allow`."),
    )
    UNKNOWN_ROOM = (
        english("room {id} is not allowed"),
        english("Send /room allow there, or add {id} to `rooms`."),
    )
    BLOCKED = english("user {id} is blocked"), english("/unblock lets them in again.")
    NOT_MENTIONED = (
        english("Mynah was not mentioned"),
        english("Mention it, or send /room mention off there."),
    )
    TOO_LONG = english("it is too long"), english("Send it as a file, or raise `message_chars` under [chat].")
    EMPTY = english("it is empty")
    FROM_BOT = english("it came from a bot")
    EDIT = english("it is an edit, and answer_edits is off")
    ERASED = english("its sender's data has been erased since")
    NO_ACCESS = english("its owner or room no longer has access")
    REFUSED = english("the request was refused")
    JOINED = english("part of turn {id}")
    INTERNAL_ERROR = english("internal error: {id}")

    def __init__(self, template: str, advice: str = "") -> None:
        self._template = template
        self._advice = advice

    def text(self, subject: object = "") -> str:
        return self._template.format(id=subject)

    def subject_in(self, stored: str) -> str | None:
        """What `text` was given, or `None` if `stored` is another reason."""
        match = re.fullmatch(re.escape(self._template).replace(r"\{id\}", "(.+)"), stored)
        return "".join(match.groups()) if match else None

    @classmethod
    def advice_for(cls, stored: str) -> str:
        found = ((reason, reason.subject_in(stored)) for reason in cls)
        return next(
            (reason._advice.format(id=subject) for reason, subject in found if subject is not None), ""
        )
