"""Facts: the `memory` tool, the pinned part of the prompt, and the chat commands."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.agent import Stability
from agent.context import TurnContext
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.facts import service
from bot.features.facts.tools import memory_tool
from bot.gateway.turns import Reply
from memory import inbox
from memory.inbox import Turn
from memory.knowledge import facts, forgetting
from memory.knowledge.facts import Fact, Origin
from memory.scopes import SHARED, Audience
from memory.store import BRIEFLY

LISTED = 60
ALSO = re.compile(r"also(?: +[0-9]{1,15})+", re.I)
ORIGINS: dict[Origin, str] = {
    "tool": "saved in a chat",
    "command": "from a command",
    "captured": "picked up from a chat",
    "imported": "imported",
    "operator": "written by the operator",
}


async def show(call: Call[App]) -> str:
    return await call.app.store.read(_describe, call)


def _describe(db: Connection, call: Call[App]) -> str:
    audience, wanted = call.audience, call.argument
    found = facts.matching(db, audience, wanted) if wanted else facts.current(db, audience)
    if not found:
        return "No fact matches that." if wanted else "I keep no facts here yet. /remember adds one."
    if wanted and len(found) == 1:
        return _in_full(db, call, found[0])
    pinned = {fact.id for fact in facts.pinned(db, audience, call.app.memory_config)}
    lines = [
        f"{_item(fact)} {'📌 ' * (fact.id in pinned)}({_origin(call, fact)})" for fact in found[-LISTED:]
    ]
    older = f"{len(found) - LISTED} older ones are not shown. " if len(found) > LISTED else ""
    return "\n".join([*lines, "", f"{older}📌 is always in mind. /memory with a number or words shows more."])


def _in_full(db: Connection, call: Call[App], fact: Fact) -> str:
    said = facts.source_messages(db, call.audience, fact)
    sections = {
        "From": [f"- {_day(call, at)}, {_short(f'{sender}: {text}')}" for at, sender, text in said],
        "Before": [
            f"- {_short(old.text)} ({_origin(call, old)})"
            for old in facts.history(db, call.audience, fact.id)
        ],
        "Related": [_item(other) for other in facts.get(db, call.audience, fact.related)],
    }
    parts = ["\n".join([f"**{title}**", *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join([f"**#{fact.id}** {escape_markdown(fact.text)} ({_origin(call, fact)})", *parts])


async def remember(call: Call[App]) -> Reply:
    if not call.argument:
        raise UserError("Say what to remember, as in: /remember I am allergic to peanuts")
    text = service.checked(call.argument)
    fact = Fact(
        scope=call.audience.scope,
        text=service.attributed(text, call.person.name) if call.room else text,
        target="memory" if call.room else "user",
        origin="command",
        author=call.person.account.scope,
        unchecked=True,
    )
    return _saving("I will remember that.", fact)


async def forget(call: Call[App]) -> Reply:
    from bot.features.facts import forgetting as forgetter

    store, turn = call.app.store, call.run.turn
    asker = forgetter.in_chat(call.person, call.audience, turn.id)
    if "forgot" in turn.payload:  # and then there was a crash
        await store.scrub(BRIEFLY)
        return Reply(turn.payload["forgot"])
    if not call.argument:
        raise UserError("Say what to forget, by its number in /memory or by some of its words.")
    if ALSO.fullmatch(call.argument):
        number, *chosen = map(int, call.argument.split()[1:])
        offer = await store.read(forgetting.offered, number, min(asker.speakers))
        outcome = await forgetter.forget_matches(store, call.app.home, asker, offer, chosen)
        done = "Removed, with their copies."
    else:
        found = await store.read(facts.matching, call.audience, call.argument)
        if len(found) > 1:
            return _choice("forget", "Which one?", found)
        fact = service.only(found, call.argument)
        service.check_may_change(call.person, fact)
        # The reply is stored too, so it does not repeat the fact.
        done = f"Forgotten: fact #{fact.id} ({_origin(call, fact)}), and the words that stated it."
        payload = {"envelope": turn.payload["envelope"] | {"text": "/forget"}, "forgot": done}
        note = partial(_note_progress, turn, payload)
        outcome = await forgetter.forget(store, call.app.home, asker, fact, call.argument, note)
    question, buttons = forgetter.question(outcome)
    return Reply(f"{done}\n\n{question}".strip(), buttons)


def _note_progress(turn: Turn, payload: dict[str, Any], db: Connection) -> None:
    inbox.change(db, turn, payload=payload)


async def share(call: Call[App]) -> Reply:
    if not call.argument:
        raise UserError("Say what to share: a fact's number in /memory, or a new fact.")
    own = Audience(call.audience.scope, call.audience.linked)
    found = await call.app.store.read(facts.matching, own, call.argument)
    number = call.argument.lstrip("#")
    if found and number != str(found[0].id) and facts.digest(call.argument) != facts.digest(found[0].text):
        # A few words could match a fact that the admin did not have in mind.
        return _choice("share", "Share which one with every member?", found)
    if not found and number.isdigit():
        raise UserError(f"You have no unshared fact #{number} here.")
    text = service.checked(found[0].text if found else call.argument)
    if not call.room and (not found or found[0].target == "user"):
        text = service.attributed(text, call.person.name)
    author = found[0].author if found else call.person.account.scope
    fact = Fact(scope=SHARED, text=text, origin="command", author=author)
    return _saving(f"Shared with every member: {_short(text)}", fact, [old.id for old in found])


def _saving(answer: str, fact: Fact, replaces: Sequence[int] = ()) -> Reply:
    def store(db: Connection) -> None:
        facts.add(db, fact, replaces)
        forgetting.refresh_prompts(db, fact.scope)  # a command is not in the history that the model sees

    return Reply(answer, store=store)


def _choice(command: str, question: str, found: Sequence[Fact]) -> Reply:
    lines = [f"{question} Send /{command} with its number.", *map(_item, found[-LISTED:])]
    return Reply("\n".join(lines), [(f"#{fact.id}", f"/{command} #{fact.id}") for fact in found[-5:]])


def _item(fact: Fact) -> str:
    return f"- **#{fact.id}** {_short(fact.text)}"


def _short(text: str) -> str:
    return escape_markdown(service.shortened(text))


def _origin(call: Call[App], fact: Fact) -> str:
    return f"{'shared' if fact.scope == SHARED else ORIGINS[fact.origin]}, {_day(call, fact.created)}"


def _day(call: Call[App], when: float) -> str:
    return f"{datetime.fromtimestamp(when, ZoneInfo(call.person.timezone or 'UTC')):%Y-%m-%d}"


def install(app: App) -> None:
    async def pinned(context: TurnContext) -> str:
        chosen = await app.store.read(facts.pinned, context.audience, app.memory_config)
        return service.prompt_section(chosen, context.direct)

    app.agent.toolbox.add(memory_tool(app.searcher))
    app.agent.prompt_sections.append((Stability.CHANGING, pinned))
    add = app.commands.add
    add("memory", "Show what I know here, and from where", show, usage="[number or words]")
    add("remember", "Keep a fact", remember, usage="FACT")
    add("forget", "Forget a fact", forget, usage="NUMBER or WORDS")
    add("share", "Share a fact with every member", share, usage="NUMBER or FACT", role="admin")
