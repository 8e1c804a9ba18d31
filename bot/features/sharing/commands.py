"""`/share` and `/unshare`."""

import re
from contextlib import suppress

from sqlalchemy import Connection

from agent.context import TurnContext
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.facts.service import SHOWN_CHARS, which_one
from bot.features.sharing import readers, service, skill_sharing
from bot.features.sharing.readers import HOUSEHOLD, Readers
from bot.features.sharing.service import Step
from bot.features.skills.service import Library
from bot.gateway.turns import Reply
from i18n import tr
from memory.errors import Refusal
from memory.knowledge import facts

NAMED = re.compile(r"(?:#?(?P<number>[0-9]{1,15})|skill (?P<skill>\S+))(?: (?:with|to) (?P<to>.+))?", re.I)
ENDING = re.compile(r"(.+) with (.{1,80})", re.I | re.S)
MOST_LISTED = 60


async def share(call: Call[App]) -> Reply:
    if not call.argument:
        raise UserError(tr("Say what to share: a fact's number in /memory, a new fact, or `skill NAME`."))
    context = await _context(call)
    store = call.app.store
    if named := NAMED.fullmatch(call.argument):
        to = await _readers(context, named["to"] or "")
        if named["skill"]:
            return _reply(await skill_sharing.share_skill(context, call.app.get(Library), named["skill"], to))
        if not (found := await store.read(service.shareable, call.principal, f"#{named['number']}")):
            raise UserError(tr("You have no fact #{number} of your own here.", number=named["number"]))
        # The list that gave its number showed no more than that.
        return _reply(await service.share_fact(context, found[0], to, seen=len(found[0].text) <= SHOWN_CHARS))
    text, to = await _split(context, call.argument)
    found = await store.read(service.shareable, call.principal, text)
    if found and facts.digest(text) != facts.digest(found[0].text):
        # A few words could match a fact that the sender did not have in mind.
        ending = "" if to == HOUSEHOLD else f" with #{to.scope}"
        question = tr("Share which one with {name}? Send /share with its number.", name=to.name)
        return Reply(*which_one(question, found, f"/share #{{}}{ending}"))
    is_plain = text == call.argument and not call.envelope.forwarded
    return _reply(await service.share_fact(context, found[0] if found else text, to, seen=is_plain))


async def _split(context: TurnContext, text: str) -> tuple[str, Readers]:
    """A fact may end in "with ROOM". As that may also be part of it, the sender is then asked."""
    if (ending := ENDING.fullmatch(text)) and context.direct:
        with suppress(Refusal):
            return ending[1], await readers.called(context, ending[2])
    return text, HOUSEHOLD


async def _readers(context: TurnContext, words: str) -> Readers:
    """A button names a room by its number, as its name may be too long."""
    if context.direct and (number := re.fullmatch(r"#([0-9]{1,15})", words)):
        to = await context.store.read(readers.of_scope, int(number[1]))
        if to == HOUSEHOLD:
            raise UserError(tr(readers.NOT_A_ROOM))
        await readers.check_way(context, to)
        return to
    return await readers.called(context, words)


async def unshare(call: Call[App]) -> Reply:
    store, actor = call.app.store, call.principal
    if not call.argument:
        return Reply(await store.read(_listing, call))
    context = await _context(call)
    named = NAMED.fullmatch(call.argument)
    if named and named["skill"]:
        skills = await store.read(skill_sharing.shared_by, actor, named["skill"])
        done = [await skill_sharing.withdraw_skill(context, call.app.get(Library), skill) for skill in skills]
    else:
        wanted = f"#{named['number']}" if named else call.argument
        found = await store.read(service.shared_by, actor, wanted)
        if len({facts.digest(fact.text) for fact in found}) > 1 and not named:
            return Reply(
                *which_one(tr("Withdraw which one? Send /unshare with its number."), found, "/unshare #{}")
            )
        done = [await service.withdraw_fact(context, fact) for fact in found]
    if not done and call.run.turn.attempt == 1:
        raise UserError(tr("You have shared nothing like that. /unshare lists what you have."))
    return Reply("\n".join(outcome.text for outcome in done) or tr("That is no longer shared."))


def _listing(db: Connection, call: Call[App]) -> str:
    lines = [service.described(db, fact) for fact in service.shared_by(db, call.principal)]
    lines += [skill_sharing.described(db, skill) for skill in skill_sharing.shared_by(db, call.principal)]
    if not lines:
        return tr("You have shared nothing that I can show here.")
    if len(lines) > MOST_LISTED:
        count = len(lines) - MOST_LISTED
        lines = [*lines[-MOST_LISTED:], "\n" + tr("{count} more are not shown.", count=count)]
    return "\n".join([*lines, "", tr("`/unshare NUMBER` or `/unshare skill NAME` withdraws one.")])


async def _context(call: Call[App]) -> TurnContext:
    return (await call.app.responder.open_context(call.run, call.lane))[0]


def _reply(step: Step) -> Reply:
    def store(db: Connection) -> None:
        outcome = step(db)
        reply.text, reply.buttons, reply.sources = outcome.text, outcome.buttons, list(outcome.sources)

    reply = Reply(store=store)
    return reply
