"""Removes a message that was deleted on its platform, with its copies. As a turn, it survives a crash."""

from pathlib import Path

from msgspec import Struct
from sqlalchemy import Connection, func, select

from i18n import english
from memory import inbox, rooms, transcripts
from memory.inbox import Turn
from memory.store import SCRUB_TIMEOUT, Store
from memory.transcripts import messages
from memory.turn_kinds import TurnKind


class Deletion(Struct):
    source_id: str  # of the message
    turn: int  # that the message started, or 0


DELETION = TurnKind("deletion", Deletion, instant=True)


def withdraw(db: Connection, channel: str, envelope_id: str) -> None:
    """Stop and hide the message at once, and queue its removal."""
    turn = inbox.find(db, channel, envelope_id)
    if turn is None or turn.scope is None:
        if scope := rooms.with_line(db, channel, envelope_id):  # it was only read from the platform's past
            inbox.add(
                db, DELETION.background(Deletion(envelope_id, 0), queue=scope, key=envelope_id, scope=scope)
            )
        return
    for waiting in inbox.in_lane(db, turn.lane):
        if waiting.id == turn.id:
            inbox.stop(db, waiting, english("the message was deleted"))
    transcripts.hide(db, messages.c.scope == turn.scope, messages.c.source_id == envelope_id)
    deletion = Deletion(envelope_id, turn.id)
    inbox.add(db, DELETION.background(deletion, queue=turn.scope, key=turn.id, scope=turn.scope))


async def remove(store: Store, home: Path, turn: Turn, deletion: Deletion) -> None:
    from agent import copies, removing
    from memory.removal import withdrawal

    async def remove_in(store: Store, home: Path, scope: int, its_turn: int, sparing: int | None) -> None:
        message = (scope, deletion.source_id, its_turn)
        await removing.remove(
            store, home, lambda db, plan: withdrawal.deleted(db, plan, *message), sparing=sparing
        )

    async def in_copy(copy: Store, folder: Path, scopes: copies.Scopes) -> None:
        if scope := scopes.get(turn.scope):
            same = select(inbox.inbox.c.id).filter_by(scope=scope, source_id=deletion.source_id)
            if there := await copy.read(lambda db: db.scalar(same)):
                await remove_in(copy, folder, scope, there, None)

    def predates(copy: Connection) -> bool:
        return bool(deletion.turn <= (copy.scalar(select(func.max(inbox.inbox.c.id))) or 0))

    await remove_in(store, home, turn.scope, deletion.turn, turn.id)
    is_last = len(await store.read(inbox.in_lane, turn.lane)) == 1
    await store.scrub(SCRUB_TIMEOUT if is_last else 0)  # so that many deletions share one scrub
    await copies.reach(store, home, in_copy, predates)
