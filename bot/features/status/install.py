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
from i18n import retold, tr, tr_noop
from memory import inbox, outbox, people


async def status(call: Call[App]) -> str:
    app = call.app
    waiting = await app.store.read(inbox.in_lane, call.lane)
    spender = Spender(purpose="chat", scope=call.audience.scope, person=call.principal.id)
    choice = await app.models.chat_choice(await call.settings(), spender)
    model = app.models.endpoint(choice.model if choice else "")
    lines = [
        tr("Up for {span}", span=timedelta(seconds=round(time.time() - app.health.started))),
        tr("Model: {label}", label=escape_markdown(model.label)),
        tr("This chat: {count} turn(s) running or waiting", count=len(waiting))
        if waiting
        else tr("This chat: idle"),
    ]
    faults = app.channels.faults(app.config.channels)
    if call.person.is_at_least("admin") and call.envelope.direct:
        undelivered = await app.store.read(outbox.waiting_addresses)
        others = len(app.sessions.running) - 1
        lines.append(
            tr(
                "Everywhere: {running} running; {chats} chat(s) await delivery",
                running=others,
                chats=len(undelivered),
            )
        )
        lines += [
            f"{name}: {escape_markdown(retold(fault)) or tr('receiving')}" for name, fault in faults.items()
        ]
    else:
        lines += [f"{name}: {tr('down') if fault else tr('receiving')}" for name, fault in faults.items()]
    return "\n".join(f"- {line}" for line in lines)


async def runs(call: Call[App]) -> str | Reply:
    def listing(db: Connection) -> list[str]:
        names = {account.scope: account.name for account in people.everyone(db)}
        return [
            tr(
                "#{number} {kind} for {name} at {lane}: {state}, {seconds:.0f} s old",
                number=turn.id,
                kind=turn.kind,
                name=names.get(turn.author or 0, "Mynah"),
                lane=turn.lane,
                state=tr("running") if turn.owner else tr("waiting"),
                seconds=time.time() - turn.received,
            )
            for turn in inbox.unfinished(db)
            if turn.id != call.run.turn.id
        ]

    match call.argument.lower().split():
        case []:
            return bullets(await call.app.store.read(listing), tr("Nothing is running."))
        case ["stop", which]:
            return Reply.written(
                lambda db: tr(
                    "Stopped {count} turn(s).", count=stop_turns(db, call.principal, which.lstrip("#"))
                )
            )
    raise UserError(tr("Write /runs, /runs stop NUMBER or /runs stop all."))


def install(app: App) -> None:
    app.services.append(app.health.keep_publishing)
    app.commands.add("status", tr_noop("Show the model, this chat and the channels"), status, immediate=True)
    app.commands.add(
        "runs",
        tr_noop("List or stop everyone's turns"),
        runs,
        usage=tr_noop("[stop NUMBER|all]"),
        **FOR_ADMINS,
    )
