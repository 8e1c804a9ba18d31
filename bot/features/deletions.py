"""Removes a message that was deleted on its platform, with its copies. As a turn, it survives a crash."""

from pathlib import Path

from sqlalchemy import Connection, func, select

from bot.app import App
from bot.gateway.intake import DELETION
from bot.gateway.turns import Reply, Run
from memory.inbox import in_lane, inbox
from memory.store import BRIEFLY, Store


async def remove(run: Run) -> Reply:
    from agent import copies, removing
    from memory.removal import withdrawal

    app, turn = run.app, run.turn
    source_id, its_turn = turn.payload["source_id"], turn.payload["turn"]

    async def in_copy(copy: Store, folder: Path, scopes: copies.Scopes) -> None:
        if scope := scopes.get(turn.scope):
            same = select(inbox.c.id).filter_by(scope=scope, source_id=source_id)
            if there := await copy.read(lambda db: db.scalar(same)):
                await removing.remove(
                    copy, folder, lambda db, plan: withdrawal.deleted(db, plan, scope, source_id, there)
                )

    def predates(copy: Connection) -> bool:
        return bool(its_turn <= (copy.scalar(select(func.max(inbox.c.id))) or 0))

    message = (turn.scope, source_id, its_turn)
    await removing.remove(
        app.store, app.home, lambda db, plan: withdrawal.deleted(db, plan, *message), sparing=turn.id
    )
    is_last = len(await app.store.read(in_lane, turn.lane)) == 1
    await app.store.scrub(BRIEFLY if is_last else 0)  # so that many deletions share one run
    await copies.reach(app.store, app.home, in_copy, predates)
    return Reply()


def install(app: App) -> None:
    app.handlers[DELETION] = remove
    app.instant_kinds.add(DELETION)
