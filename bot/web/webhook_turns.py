"""The turn that a webhook's event starts."""

from dataclasses import replace

from sqlalchemy import Connection

from agent.prompt import fenced
from agent.tools.calls import storable
from bot.gateway.answering import answer_prompt, open_context
from bot.gateway.chat import stamp
from bot.gateway.turns import Reply, Run
from bot.web.intake import API, own_chat
from memory import transcripts, work_sessions
from memory.inbox import Turn
from memory.people import Account
from memory.transcripts import Detail, Entry


def turn_for(db: Connection, account: Account, name: str, key: str, prompt: str, body: str) -> Turn:
    """It has yet to be added to the inbox."""
    return Turn(
        source=API,
        source_id=f"webhook:{name}:{key}",
        kind="webhook",
        lane=f"webhook:{name}",
        scope=account.scope,
        author=account.scope,
        address=own_chat(db, account.scope),
        payload={"prompt": prompt, "body": storable(body), "unattended": True},
    )


async def answer(run: Run) -> Reply:
    turn = run.turn
    context, _ = await open_context(run, f"{turn.lane}#{turn.id}", "webhook")
    if not await run.app.store.read(transcripts.after, context.session):
        event = f"{stamp(turn.received, context.person)}\n{turn.lane} was sent:"
        detail = Detail(context=f"{event}\n{fenced('untrusted', turn.payload['body'])}", untrusted=True)
        entry = Entry(role="user", text=turn.payload["prompt"], searchable=False, detail=detail)
        entry.sender, entry.author, entry.turn = context.person.name, turn.author, turn.id
        await run.step(transcripts.append, turn.scope, context.session, [entry])
    reply = await run.guarded(answer_prompt(run, turn.payload["prompt"], purpose="webhook"))
    store_answer = reply.store

    def store(db: Connection) -> None:
        if store_answer:
            store_answer(db)
        work_sessions.tidy(db, turn.scope, turn.lane)

    return replace(reply, store=store)
