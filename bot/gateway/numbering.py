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


def legend(labels: Sequence[str], first: int) -> str:
    """As Markdown. The brackets set it apart from a numbered list in the text."""
    lines = [f"\\[{n}\\] {escape_markdown(' '.join(label.split()))}" for n, label in enumerate(labels, first)]
    return "\n".join([*lines, tr("To choose, reply with the number.")])


def as_press(db: Connection, envelope: Envelope) -> Envelope:
    """The envelope that the button would have sent, if this one is an open choice's number."""
    if envelope.pressed or envelope.edited or envelope.sender.is_bot:
        return envelope
    address = str(envelope.address)
    typed = re.fullmatch(r"[\[【(]?([0-9]{1,4})[\]】)]?", bare(envelope.text))
    is_own = not (envelope.forwarded or envelope.attachments)
    if typed and is_own and (command := choices.command_for(db, address, int(typed[1]), envelope.replies_to)):
        return replace(envelope, text=command, pressed=TYPED, mentioned=True, quote=None)
    choices.close(db, address)
    return envelope
