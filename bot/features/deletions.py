"""Removes a message that was deleted on its platform, with its copies. As a turn, it survives a crash."""

from bot.app import App
from bot.gateway.intake import DELETION
from bot.gateway.turns import Reply, Run


async def remove(run: Run) -> Reply:
    from agent import removing
    from memory.removal import withdrawal

    app, turn = run.app, run.turn
    message = (turn.scope, turn.payload["source_id"], turn.payload["turn"])
    await removing.remove(
        app.store, app.home, lambda db, plan: withdrawal.deleted(db, plan, *message), sparing=turn.id
    )
    await app.store.scrub(patience=0)
    return Reply()


def install(app: App) -> None:
    app.handlers[DELETION] = remove
    app.instant_kinds.add(DELETION)
