"""`/list`."""

import re
from collections.abc import Callable

from sqlalchemy import Connection

from bot.app import App
from bot.commands import Call
from bot.features.lists import items, service
from bot.features.lists.service import Outcome
from bot.features.lists.view import ListError, own_view
from bot.gateway.turns import Reply

USAGE = "[NAME] [add|done ITEM]"
VERB = re.compile(r"(?:^|\s)(add|done)(?:\s+|$)", re.I)


async def manage(call: Call[App]) -> Reply:
    view = own_view(call.principal)
    if not (verb := VERB.search(call.argument)):
        return _reply(lambda db: service.show(db, view, call.argument))
    name, rest = call.argument[: verb.start()], call.argument[verb.end() :]
    texts = rest.splitlines() if "\n" in rest else items.split(rest)
    if verb[1].lower() == "add":
        return _reply(lambda db: service.add(db, view, call.lane, name, texts))
    return _reply(lambda db: service.tick(db, view, name, texts))


def _reply(operation: Callable[[Connection], Outcome]) -> Reply:
    def store(db: Connection) -> None:
        try:
            outcome = operation(db)
            reply.text, reply.sources, reply.buttons = outcome.text, outcome.sources, outcome.buttons
        except ListError as error:
            reply.text, reply.sources = str(error), error.sources

    reply = Reply(store=store)
    return reply
