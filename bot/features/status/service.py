"""Stopping other people's turns."""

from sqlalchemy import Connection

from bot.access import Principal
from i18n import english, speaking, tr
from memory import inbox, locales, outbox
from memory.identity import audit
from memory.outbox import OutboxMessage


def stop_turns(db: Connection, actor: Principal, which: str) -> int:
    """`which` is a turn's number, or "all". Returns how many were stopped. Their senders are told."""
    actor.require("admin")
    chosen = [turn for turn in inbox.unfinished(db) if which in ("all", str(turn.id))]
    for turn in chosen:
        inbox.stop(db, turn, english("an admin stopped it"))
        if turn.is_from_person:
            with speaking(locales.of_scope(db, turn.scope, actor.person.home_locale)):
                text = tr("An admin stopped that turn.")
            outbox.add(db, OutboxMessage(address=turn.address, text=text, scope=turn.scope))
        audit.record(db, actor.id, "stop", f"turn {turn.id}")
    return len(chosen)
