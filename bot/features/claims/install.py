"""Compares each reply's claims with the turn's results. It costs no model call."""

import re
from collections.abc import Sequence
from functools import partial

from agent.context import TurnContext
from bot.app import App
from bot.features.claims import service
from i18n import tr, tr_noop
from memory import outbox
from memory.outbox import OutboxMessage
from memory.search.query import Query
from memory.transcripts import Entry

NOTES = {
    "reminder": tr_noop(
        "Note: that reply scheduled nothing. /jobs shows what is saved, and /remind saves a reminder."
    ),
    "list": tr_noop("Note: that reply changed no list. /list shows and changes them."),
    "fact": tr_noop("Note: that reply changed no saved fact. /memory shows them, and /remember saves one."),
    "message": tr_noop("Note: that reply sent nothing to anybody else."),
    "": tr_noop("Note: that reply saved, changed and sent nothing."),
}
# By the general tool. Any other that changes things, such as a shell command, may have done anything.
TOPICS = {"cronjob": "reminder", "todo": "list", "memory": "fact", "send_message": "message"}
SHORT = 200  # characters. In a longer reply, a bare "I've changed it" is about the text that follows
LONGEST = 4000  # characters that are searched, at each end of a reply


async def correct(app: App, context: TurnContext, entries: Sequence[Entry]) -> None:
    reply = entries[-1]
    if not context.request or reply.detail.confirms:
        return
    text = reply.text
    claims = service.find(text if len(text) < 2 * LONGEST else f"{text[:LONGEST]}\n{text[-LONGEST:]}")
    if not claims:
        return
    turns: set[int | None] = {context.turn.id}
    if Query(context.request.text).is_empty_talk:  # "Thanks!" is answered with what the last turn did
        turns |= set([entry.turn for entry in context.history if entry.turn not in turns][-1:])
    done = await _done(app, context, [entry for entry in context.history if entry.turn in turns])
    claimed = {topic for claim in claims for topic in claim.topics if not claim.topics & done}
    if not (claimed or done) and len(text) <= SHORT:
        claimed = {""}
    if notes := [tr(note) for topic, note in NOTES.items() if topic in claimed]:
        turn = context.turn
        message = OutboxMessage(address=turn.address, text="\n".join(notes), scope=turn.scope)
        await context.store.write(outbox.add, message)


async def _done(app: App, context: TurnContext, entries: Sequence[Entry]) -> set[str]:
    """The topics that a result bears out. One that shows a reminder bears out "I'll remind you"."""
    results = [entry for entry in entries if entry.role == "tool" and not entry.detail.failed]
    tools = {tool.name: tool for tool in await app.agent.toolbox.usable(context)} if results else {}
    calls = (call for entry in entries for call in entry.detail.tool_calls)
    listings = {call.id for call in calls if re.search(r"action\W+list", call.arguments)}
    done: set[str] = set()
    for result in results:
        tool = tools.get(result.sender)
        topic = tool and TOPICS.get(tool.names[-1])
        if (tool and tool.effect in ("read", "ask")) or result.detail.tool_call_id in listings:
            done.add(
                topic if topic and result.sources.get("text") else ""
            )  # a bare "Done" may mean a look-up
        else:
            done |= {topic} if topic else set(NOTES)
    return done


def install(app: App) -> None:
    app.agent.hooks.add("agent_end", partial(correct, app))
