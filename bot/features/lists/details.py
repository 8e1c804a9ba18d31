"""An item's assignee and date, as people say them."""

from datetime import datetime
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.errors import UserError
from bot.features.lists.request import Request
from bot.names import Unclear
from i18n import tr
from memory.errors import Refusal
from scheduler import phrases
from scheduler.schedules import Once

NONE = ("none", "nobody", "no one", "never")


def read(db: Connection, request: Request, assignee: str, due: str) -> dict[str, object]:
    """The columns to set. An empty text leaves its column as it is."""
    values: dict[str, object] = {}
    if assignee := assignee.strip().removeprefix("@"):
        request.actor.require("member")
        values["assignee"] = None if assignee.casefold() in NONE else _account(db, request, assignee)
    if due := due.strip():
        values["due"] = None if due.casefold() in NONE else _day(request, due)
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


def _day(request: Request, words: str) -> str:
    zone = request.actor.person.zone.key
    # Counted from the day's start, so that "today" is not over at nine.
    morning = datetime.now(ZoneInfo(zone)).replace(hour=0, minute=0, second=0, microsecond=0)
    try:
        schedule = phrases.parse(words, zone, morning.timestamp(), request.actor.person.locale)
    except phrases.NotASchedule:  # "today" is no time for a reminder, but it is a date
        try:
            schedule = phrases.parse(f"{words} 12:00", zone, morning.timestamp(), request.actor.person.locale)
        except phrases.NotASchedule:
            raise UserError(
                tr("“{words}” is no date, as “Friday” or “3 May” is.", words=escape_markdown(words))
            ) from None
    if not isinstance(schedule, Once):
        raise UserError(tr("An item has one date. For something that repeats, set a reminder."))
    return datetime.fromtimestamp(schedule.at, ZoneInfo(zone)).date().isoformat()
