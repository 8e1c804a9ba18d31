"""`/memory`, `/remember` and `/forget`."""

import re
from datetime import datetime

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.facts import service
from bot.features.facts.service import LISTED
from bot.gateway.incoming import Incoming
from bot.gateway.turns import Reply
from i18n import tr, tr_noop, tr_plural
from memory import inbox
from memory.knowledge import facts
from memory.knowledge.facts import Fact, Origin, Target
from memory.scopes import SHARED

ALSO = re.compile(r"also(?: +[0-9]{1,15})+", re.I)
ORIGINS: dict[Origin, str] = {
    "tool": tr_noop("saved in a chat"),
    "command": tr_noop("from a command"),
    "captured": tr_noop("picked up from a chat"),
    "imported": tr_noop("imported"),
    "shared": tr_noop("shared with this room"),
    "shared-for": tr_noop("shared with this room"),
    "operator": tr_noop("written by the operator"),
}


class ForgetProgress(Incoming):
    """Takes the place of the command's payload, whose words are about to be removed."""

    fact: int = 0
    reply: str = ""
    offer: int = 0


async def show(call: Call[App]) -> str:
    return await call.app.store.read(_describe, call)


def _describe(db: Connection, call: Call[App]) -> str:
    audience = call.audience
    wanted = call.argument
    found = facts.matching(db, audience, wanted) if wanted else facts.current(db, audience)
    if not found:
        return tr("No fact matches that.") if wanted else tr("I keep no facts here yet. /remember adds one.")
    if wanted and len(found) == 1:
        return _in_full(db, call, found[0])
    pinned = {fact.id for fact in facts.pinned(db, audience, call.app.memory_config)}
    copied = facts.copied(db, found[-LISTED:])
    lines = [
        f"{service.item(fact)} {'📌 ' * (fact.id in pinned)}({_origin(call, fact, fact.id in copied)})"
        for fact in found[-LISTED:]
    ]
    older = len(found) - LISTED
    notes = (
        [tr_plural("{count} older one is not shown.", "{count} older ones are not shown.", older)]
        if older > 0
        else []
    )
    notes.append(tr("📌 is always in mind. /memory with a number or words shows more."))
    return "\n".join([*lines, "", " ".join(notes)])


def _in_full(db: Connection, call: Call[App], fact: Fact) -> str:
    said = facts.source_messages(db, call.audience, fact)
    sections = {
        tr("From"): [f"- {_day(call, one.time)}, {_short(f'{one.sender}: {one.text}')}" for one in said],
        tr("Before"): [
            f"- {_short(old.text)} ({_origin(call, old)})"
            for old in facts.history(db, call.audience, fact.id)
        ],
        tr("Related"): [service.item(other) for other in facts.get(db, call.audience, fact.related)],
    }
    parts = ["\n".join([f"**{title}**", *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join([f"**#{fact.id}** {escape_markdown(fact.text)} ({_origin(call, fact)})", *parts])


async def remember(call: Call[App]) -> Reply:
    if not call.argument:
        raise UserError(tr("Say what to remember, as in: /remember I am allergic to peanuts"))
    if call.envelope.forwarded:  # a fact carries no mark of outside text
        raise UserError(
            tr("I would take that forward for your own words. Type what I should remember of it.")
        )
    text = service.checked(call.argument)
    target: Target = "memory" if call.room else "user"
    return Reply(
        tr("I will remember that."),
        store=lambda db: service.remember(db, call.principal, text, target, "command"),
    )


async def forget(call: Call[App]) -> Reply:
    from bot.features.facts import forgetting

    store = call.app.store
    home = call.app.home
    actor = call.principal
    turn = call.run.turn
    progress = msgspec.convert(turn.payload, ForgetProgress)  # of an attempt that crashed

    def checkpoint(db: Connection, offer: int) -> None:
        progress.offer = offer
        inbox.change(db, turn, payload=msgspec.to_builtins(progress))

    if ALSO.fullmatch(call.argument):
        offer, *chosen = map(int, call.argument.split()[1:])
        outcome = await forgetting.forget_matches(
            store, home, actor, offer, chosen, turn.id, turn.attempt > 1
        )
        done = tr("Removed, with their copies.")
    else:
        if not progress.fact:
            if not call.argument:
                raise UserError(tr("Say what to forget, by its number in /memory or by some of its words."))
            found = await store.read(facts.matching, call.audience, call.argument)
            if len(found) > 1:
                return Reply(
                    *service.which_one(tr("Which one? Send /forget with its number."), found, "/forget #{}")
                )
            fact = service.only(found, call.argument)
            reply = tr(
                "Forgotten: fact #{number} ({origin}), and the words that stated it.",
                number=fact.id,
                origin=_origin(call, fact),
            )
            progress = ForgetProgress(replace(call.envelope, text="/forget"), fact=fact.id, reply=reply)
            await store.write(checkpoint, 0)
        if left := await store.read(facts.get, call.audience, [progress.fact]):
            outcome = await forgetting.forget(store, home, actor, left[0], call.argument, turn.id, checkpoint)
        else:
            outcome = await forgetting.resume(store, home, actor, progress.offer, turn.id)
        done = progress.reply
    text, buttons = forgetting.question(outcome)
    return Reply(f"{done}\n\n{text}".strip(), buttons)


def _short(text: str) -> str:
    return escape_markdown(service.shortened(text))


def _origin(call: Call[App], fact: Fact, is_copied: bool = False) -> str:
    origin = tr("shared") if fact.scope == SHARED or is_copied else tr(ORIGINS[fact.origin])
    return f"{origin}, {_day(call, fact.created)}"


def _day(call: Call[App], when: float) -> str:
    return f"{datetime.fromtimestamp(when, call.person.zone):%Y-%m-%d}"
