"""Buttons that a platform cannot show are listed with numbers, and a typed number presses one."""

import re
from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.envelope import Envelope
from adapters.markdown import escape_markdown
from i18n import tr
from i18n.answers import bare
from memory.chats import choices

TYPED = "typed"  # as `Envelope.pressed`: the reply must come below the number, not in the message above it
_NUMBER = re.compile(r"(?:#|选择?|選擇?|第)? ?[\[【(]?([0-9]{1,4})[\]】)]?[个個项項番\ufe0f\u20e3]*")
_NUMERALS = str.maketrans("一二三四五六七八九", "123456789")
LONGEST = 200  # characters of a typed choice


def legend(labels: Sequence[str], first: int) -> str:
    """As Markdown. The brackets set it apart from a numbered list in the text."""
    lines = [f"\\[{n}\\] {escape_markdown(' '.join(label.split()))}" for n, label in enumerate(labels, first)]
    return "\n".join([*lines, tr("To choose, reply with the number.")])


def as_press(db: Connection, envelope: Envelope) -> Envelope:
    """The envelope that the button would have sent, if this one names an open choice."""
    if envelope.pressed or envelope.edited or envelope.sender.is_bot:
        return envelope
    if not (envelope.forwarded or envelope.attachments) and (command := _chosen(db, envelope)):
        return replace(envelope, text=command, pressed=TYPED, mentioned=True, quote=None)
    choices.close(db, str(envelope.address))
    return envelope


def _chosen(db: Connection, envelope: Envelope) -> str | None:
    """By its number, or by words that no other open choice has. Words must be addressed to Mynah."""
    if len(envelope.text) > LONGEST:
        return None
    address, text = str(envelope.address), bare(envelope.text)
    if typed := _NUMBER.fullmatch(text.translate(_NUMERALS)):
        return choices.command_for(db, address, int(typed[1]), envelope.replies_to)
    if not (text and (envelope.direct or envelope.mentioned)):
        return None
    named = [
        command for label, command in choices.buttons(db, address, envelope.replies_to) if bare(label) == text
    ]
    return named[0] if len(named) == 1 else None
