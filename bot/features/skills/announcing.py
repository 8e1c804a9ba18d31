"""Tells a skill's owner of what Mynah did to it unasked."""

from sqlalchemy import Connection

from i18n import current_language, speaking, tr, tr_noop
from memory import locales, outbox, people, rooms
from memory.outbox import OutboxMessage
from memory.scopes import SHARED

CREATED = tr_noop(
    "I have learned a new skill from our work: `{name}`. `/share skill {name}` offers it to others."
)
IMPROVED = tr_noop("I have improved the skill `{name}`. `/skills rollback {name}` undoes that.")
PROPOSED = tr_noop("I propose a change to the skill `{name}`. It stays as it is until you approve.")


def announce(db: Connection, sentence: str, scope: int, name: str, author: int | None = None) -> None:
    """In the chat that owns it. The shared scope has no chat, and only the operator proposes there."""
    if scope == SHARED:
        return
    owner = rooms.get(db, scope) or people.get(db, scope)
    with speaking(locales.of_scope(db, scope, current_language())):
        buttons = [(tr("Show"), f"/skills {name}")]
        text = tr(sentence, name=name)
    outbox.add(
        db, OutboxMessage(address=owner.address, text=text, buttons=buttons, scope=scope, author=author)
    )
