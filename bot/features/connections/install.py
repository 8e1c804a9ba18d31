from functools import partial

from sqlalchemy import Connection

from adapters.envelope import Envelope
from agent.agent import Notes
from agent.context import TurnContext
from agent.tools.toolbox import is_cue
from bot.app import App
from bot.features.connections import service
from bot.features.connections.keys import KeyConnector
from bot.features.connections.service import Connections
from i18n import tr_noop
from memory.lazy import lazy_imports
from memory.transcripts import Entry

with lazy_imports():
    from bot.features.connections.commands import connect, holds_secret, manage


def install(app: App) -> None:
    known = Connections(app)
    known.add(KeyConnector())
    app.provide(Connections, known)

    def awaited(db: Connection, account: int, text: str) -> str | None:
        return f"/connect secret {text}" if service.is_awaited(db, account, text) else None

    def redact(context: TurnContext, text: str) -> str:
        """Only their own: with anybody else's, this would tell them whether a guess is right."""
        own = [one for one in context.connections if one.scope in context.person.scopes]
        return known.redact(text, own) if own else text

    async def redact_message(context: TurnContext, _: Envelope, entry: Entry) -> None:
        entry.text, entry.detail.context = redact(context, entry.text), redact(context, entry.detail.context)

    async def how_to_connect(context: TurnContext, text: str) -> Notes | None:
        if context.small_model or context.scheduled or not context.person.may_use("member", "/connect"):
            return None
        account = context.person.account.scope
        if (
            account in known.asked
            and context.direct
            and (waiting := await service.note_on_waiting(app, account))
        ):
            return Notes(waiting)
        missing = (one for one in known.connectors.values() if not context.has_connection(one.kind))
        return Notes(" ".join(one.note for one in missing if one.cue and is_cue(one.cue, text)))

    app.intake.secrets.awaited.append(awaited)
    app.events.message.listen(redact_message)
    app.agent.hooks.add("tool_result_persist", lambda context, _, text: redact(context, text), order=100)
    app.agent.recallers.append(how_to_connect)
    app.commands.add(
        "connect",
        tr_noop("Connect your calendar, mail or another account"),
        connect,
        holds_secret=partial(holds_secret, known),
    )
    app.commands.add(
        "connections",
        tr_noop("List, lend and remove your connections"),
        manage,
        usage=tr_noop("[remove|renew NUMBER | lend|unlend NUMBER [ROOM]]"),
        private=True,
        overtakes=True,
    )
