"""`/status`, `/runs`, and the report that `mynah status` reads."""

import time
from datetime import timedelta

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.models.types import Spender
from bot.app import App
from bot.commands import FOR_ADMINS, Call, bullets
from bot.errors import UserError
from bot.features.status.service import stop_turns
from bot.gateway.turns import Reply
from memory import inbox, outbox, people


async def status(call: Call[App]) -> str:
    app = call.app
    waiting = await app.store.read(inbox.in_lane, call.lane)
    spender = Spender(purpose="chat", scope=call.audience.scope, person=call.principal.id)
    choice = await app.models.chat_choice(await call.settings(), spender)
    model = app.models.endpoint(choice.model if choice else "")
    lines = [
        f"Up for {timedelta(seconds=round(time.time() - app.health.started))}",
        f"Model: {escape_markdown(model.label)}",
        f"This chat: {f'{len(waiting)} turn(s) running or waiting' if waiting else 'idle'}",
    ]
    faults = app.channels.faults(app.config.channels)
    if call.person.is_at_least("admin") and call.envelope.direct:
        undelivered = await app.store.read(outbox.waiting_addresses)
        others = len(app.sessions.running) - 1
        lines.append(f"Everywhere: {others} running; {len(undelivered)} chat(s) await delivery")
        lines += [f"{name}: {escape_markdown(fault) or 'receiving'}" for name, fault in faults.items()]
    else:
        lines += [f"{name}: {'down' if fault else 'receiving'}" for name, fault in faults.items()]
    return "\n".join(f"- {line}" for line in lines)


async def runs(call: Call[App]) -> str | Reply:
    def listing(db: Connection) -> list[str]:
        names = {account.scope: account.name for account in people.everyone(db)}
        return [
            f"#{turn.id} {turn.kind} for {names.get(turn.author or 0, 'Mynah')} at {turn.lane}: "
            f"{'running' if turn.owner else 'waiting'}, {time.time() - turn.received:.0f} s old"
            for turn in inbox.unfinished(db)
            if turn.id != call.run.turn.id
        ]

    match call.argument.lower().split():
        case []:
            return bullets(await call.app.store.read(listing), "Nothing is running.")
        case ["stop", which]:
            return Reply.written(
                lambda db: f"Stopped {stop_turns(db, call.principal, which.lstrip('#'))} turn(s)."
            )
    raise UserError("Write /runs, /runs stop NUMBER or /runs stop all.")


def install(app: App) -> None:
    app.services.append(app.health.keep_publishing)
    app.commands.add("status", "Show the model, this chat and the channels", status, immediate=True)
    app.commands.add("runs", "List or stop everyone's turns", runs, usage="[stop NUMBER|all]", **FOR_ADMINS)
