"""The turn that a webhook's event starts."""

from dataclasses import replace

from msgspec import Struct
from sqlalchemy import Connection

from agent.prompt import fenced
from bot.app import App
from bot.gateway.chat import stamp
from bot.gateway.turns import Reply, Run
from memory import lanes, transcripts
from memory.transcripts import Detail, Entry
from memory.turn_kinds import TurnKind
from memory.work import work_sessions


class WebhookEvent(Struct):
    prompt: str
    body: str


WEBHOOK = TurnKind("webhook", WebhookEvent, unattended=True)


async def answer(app: App, run: Run, event: WebhookEvent) -> Reply:
    turn = run.turn
    context, _ = await app.responder.open_context(run, lanes.run(turn.lane, turn.id), "webhook")
    if not await run.store.read(transcripts.after, context.session):
        heading = f"{stamp(turn.received, context.person)}\n{turn.lane} was sent:"
        detail = Detail(context=f"{heading}\n{fenced('untrusted', event.body)}", untrusted=True)
        entry = Entry(
            role="user",
            text=event.prompt,
            sender=context.person.name,
            author=turn.author,
            turn=turn.id,
            searchable=False,
            detail=detail,
        )
        await run.step(transcripts.append, turn.scope, context.session, [entry])
    reply = await run.guarded(app.responder.answer_prompt(run, event.prompt, purpose="webhook"))
    store_answer = reply.store

    def store(db: Connection) -> None:
        if store_answer:
            store_answer(db)
        work_sessions.tidy(db, turn.scope, turn.lane)

    return replace(reply, store=store)
