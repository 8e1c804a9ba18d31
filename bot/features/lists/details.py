"""An item's assignee and date, as people say them."""

import time

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.errors import UserError
from bot.features.lists.request import Request
from bot.names import Unclear
from memory.errors import Refusal
from memory.people import Person
from scheduler import phrases

NONE = ("none", "nobody", "no one", "never")


def read(db: Connection, request: Request, assignee: str, due: str) -> dict[str, object]:
    """The columns to set. An empty text leaves its column as it is."""
    values: dict[str, object] = {}
    if assignee := assignee.strip().removeprefix("@"):
        request.actor.require("member")
        values["assignee"] = None if assignee.casefold() in NONE else _account(db, request, assignee)
    if due := due.strip():
        values["due"] = None if due.casefold() in NONE else _day(request.actor.person, due)
    return values


def are_clear(db: Connection, request: Request, assignee: str, due: str) -> bool:
    try:
        return bool(read(db, request, assignee, due))
    except Refusal:
        return False


def _account(db: Connection, request: Request, name: str) -> int:
    try:
        return request.app.access.directory(db, request.actor).one(name).scope
    except Unclear as unclear:
        raise UserError(escape_markdown(str(unclear))) from None


def _day(person: Person, words: str) -> str:
    first, _ = phrases.days(words, person.zone.key, time.time(), person.locale)
    return first.isoformat()
