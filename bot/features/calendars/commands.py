"""`/calendar`."""

import re
import time

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.calendars import reminding, service, times
from bot.features.calendars.service import Calendars
from bot.features.jobs import service as jobs
from bot.gateway.turns import Reply
from i18n import tr
from i18n.answers import yes_or_no
from scheduler import phrases


async def calendar(call: Call[App]) -> Reply:
    app, actor = call.app, call.principal
    action, value, number = [*call.argument.lower().split(None, 2), "", "", ""][:3]
    if action == "busy" and (value == "on" or yes_or_no(value) or jobs.is_off(value)):
        return Reply.written(lambda db: service.show_busy(db, actor, not jobs.is_off(value), number))
    if action == "remind" and jobs.is_off(value):
        return Reply.written(lambda db: reminding.subscribe(db, app, actor, call.lane, None))
    if action == "default" and value:
        chosen = await app.get(Calendars).prefer(actor, call.argument.split(None, 1)[1])
        return Reply(tr("New events go to {calendar}.", calendar=escape_markdown(chosen.name)))
    minutes = _minutes(f"{value} {number}".strip(), call.person.locale) if action == "remind" else None
    if action in ("busy", "default", "remind") and minutes is None:
        raise UserError(tr("Write it like this: {usage}", usage=f"`/calendar {tr(call.usage)}`"))
    await app.get(Calendars).connected(actor)
    zone = await jobs.dialogue_in(call).known_zone()
    if minutes is not None:
        return Reply.written(lambda db: reminding.subscribe(db, app, actor, call.lane, minutes))
    first, end = times.window(call.argument, 0, zone, time.time(), call.person.locale)
    agenda = await app.get(Calendars).agenda(actor, first, end, zone)
    return Reply(agenda.text(first, end, zone), sources=agenda.sources, failed=not agenda.sources)


def _minutes(words: str, locale: str) -> int | None:
    if plain := re.fullmatch(r"(\d{1,5}) ?m?", words := words.removesuffix(" before") or "15"):
        return int(plain[1])
    seconds = phrases.interval(words, locale)
    return seconds and seconds // 60
