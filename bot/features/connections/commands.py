"""`/connect` and `/connections`."""

import re

from sqlalchemy import Connection

from bot.app import App
from bot.commands import Call, bullets, first_word
from bot.errors import UserError
from bot.features.connections import service
from bot.features.connections.service import Connections, Connector, Draft
from bot.gateway import addressing
from bot.gateway.turns import Reply
from i18n import tr
from memory.errors import Refusal
from memory.rooms import Room

WRAPPED = re.compile(r"`(.+)`|\|\|(.+)\|\|", re.S)  # as code, or as a spoiler


def holds_secret(known: Connections, argument: str) -> bool:
    first, rest = first_word(argument)
    if first.lower() in ("", "cancel", "secret"):
        return bool(rest)
    try:
        return bool(_parse(known, argument)[1].secret)
    except Refusal:
        return bool(rest or (not _named(known, first) and service.could_be_secret(first)))


async def connect(call: Call[App]) -> str | Reply:
    app, actor = call.app, call.principal
    known = app.get(Connections)
    first, rest = first_word(call.argument)
    if not first:
        return _help(known)
    if first.lower() == "cancel":
        return Reply(tr("Nothing is connected."), store=lambda db: service.cancel(db, actor))
    if first.lower() == "secret":
        connector, draft = await service.awaited(app, actor)
        draft.secret = rest
    else:
        connector, draft = _parse(known, call.argument)
    if not draft.secret:
        return await _ask(call, connector, draft)
    if wrapped := WRAPPED.fullmatch(draft.secret):
        draft.secret = wrapped[1] or wrapped[2]
    try:
        confirmation = await service.verified(app, actor, connector, draft)
    except service.LoginRefused as refusal:
        if draft.sign_in:
            raise
        # Or the next try, sent by itself, would reach the model.
        again = await _ask(call, connector, Draft(actor.id, draft.name, draft.settings))
        return Reply(f"{Reply.failing(refusal).text} {again.text}", again.buttons, failed=True)
    return Reply(confirmation, store=lambda db: service.save(db, app, actor, connector, draft))


async def manage(call: Call[App]) -> str | Reply:
    app, actor = call.app, call.principal
    action, rest = first_word(call.argument)
    wanted, where = first_word(rest)
    match action.lower():
        case "" | "list":
            return await app.store.read(_listing, call)
        case "remove" | "delete":
            return Reply.written(lambda db: service.remove(db, actor, rest))
        case "renew":
            old = await app.store.read(service.find, actor, rest)
            if connector := app.get(Connections).connectors.get(old.kind):
                return await _ask(call, connector, Draft(actor.id, old.name, old.settings))
        case "lend":
            room = await _room(call, where)
            return Reply.written(lambda db: service.lend(db, app, actor, wanted, room))
        case "unlend":
            lent = await _room(call, where) if where else call.room
            return Reply.written(lambda db: service.unlend(db, actor, wanted, lent))
    raise UserError(tr("Write it like this: {usage}", usage=f"`/connections {tr(call.usage)}`"))


async def _ask(call: Call[App], connector: Connector, draft: Draft) -> Reply:
    question = await service.begin(call.app, call.principal, connector, draft)
    return Reply(question, [(tr("Cancel"), "/connect cancel")])


async def _room(call: Call[App], name: str) -> Room:
    if call.room and not name:
        return call.room
    found = await addressing.resolve(call.run, call.principal, name) if name else []
    if len(found) != 1 or not found[0].room:
        raise UserError(tr("Name a group that you are in, as in `/connections lend 1 Family`."))
    return found[0].room


def _listing(db: Connection, call: Call[App]) -> str:
    if not (lines := [service.described(db, one) for one in service.own(db, call.principal)]):
        return tr("You have no connections. /connect adds one.")
    return f"{bullets(lines)}\n\n`/connections {tr(call.usage)}`"


def _help(known: Connections) -> str:
    lines = (f"- {one.usage()}" for one in known.connectors.values())
    opening = tr("I can use these accounts of yours, in our direct chat and your jobs only:")
    return "\n".join([opening, "", *sorted(lines)])


def _parse(known: Connections, argument: str) -> tuple[Connector, Draft]:
    first, rest = first_word(argument)
    if connector := _named(known, first):
        return connector, connector.parse(rest)
    if connector := next((one for one in known.connectors.values() if one.claims(first)), None):
        return connector, connector.parse(argument)
    raise UserError(_help(known))


def _named(known: Connections, word: str) -> Connector | None:
    word = word.casefold()
    every = known.connectors.values()
    found = [one for one in every if word == one.kind.casefold()] or [
        one for one in every if word in one.aliases
    ]
    return found[-1] if found else None  # a server that the operator has called "gmail" comes later
