"""`/heartbeat`: the state of the checks, a chat's own checks, and its quiet hours."""

import re
import time

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.heartbeat.checklist import CHECK
from bot.features.jobs.service import act_in_chat, add_in_chat, ask_zone, zone_for
from bot.gateway.turns import Reply
from i18n import retold, tr, tr_noop
from memory.reports.damage import DATABASE_ERRORS
from memory.work import checks, jobs
from memory.work.checks import Check, QuietHours
from scheduler import phrases
from scheduler.config import HeartbeatConfig
from scheduler.display import describe
from scheduler.zones import span_in_words

LONGEST_CHECK = 1000
COSTS = tr_noop("Each run calls the model. I will write only when something changes.")
USAGE = tr_noop(
    "Write `/heartbeat add is example.org up?`, `/heartbeat remove ID`, `/heartbeat quiet "
    "22:00-07:00` or `/heartbeat quiet off`."
)


async def heartbeat_command(call: Call[App]) -> str | Reply:
    action, *rest = call.argument.split() or ["status"]
    text = " ".join(rest)
    match action.lower():
        case "status" | "list":
            return await _status(call)
        case "add" if text:
            return await _add(call, text)
        case "remove" | "delete" if re.fullmatch(r"#?[0-9]{1,18}", text):
            return act_in_chat(call, "delete", int(text.lstrip("#")))
        case "quiet" if text:
            return await _quiet(call, text.lower())
    raise UserError(tr(USAGE))


async def _status(call: Call[App]) -> str:
    """An admin, in private, also sees the checks that alert the admins."""
    app, lines = call.app, []
    if call.person.is_at_least("admin") and not call.room:
        live = await app.health.results()
        lines += [_line(Check(result.key, result.title, escape_markdown(result.fault))) for result in live]
        lines += [_line(check) for check in await app.health.custom_checks(live) if not check.address]
    try:
        return await app.store.read(_with_own_checks, call, lines)
    except DATABASE_ERRORS:
        if not lines:
            raise
        return "\n".join(lines)


def _with_own_checks(db: Connection, call: Call[App], first_lines: list[str]) -> str:
    current = checks.listed(db, call.audience)
    lines = [*first_lines]
    for job in jobs.listed(db, call.audience, kind=CHECK.name):
        if job.address:
            fault = next((check.fault for check in current if check.job == job.id), None)
            mark = "⏳" if fault is None else "⚠️" if fault else "✅"
            lines.append(
                f"- {mark} {escape_markdown(describe(job))}" + (f": {retold(fault)}" if fault else "")
            )
    hours = checks.quiet_hours_of(db, call.audience.own)
    parts = ["\n".join(lines) or tr("No check is set here."), _quiet_words(hours) if hours else "", tr(USAGE)]
    return "\n\n".join(filter(None, parts))


def _line(check: Check) -> str:
    title = escape_markdown(retold(check.title))
    if not check.fault:
        return f"- ✅ {title}"
    lasted = f", {tr('for {span}', span=span_in_words(time.time() - check.since))}" if check.since else ""
    return f"- ⚠️ {title}{lasted}: {retold(check.fault)}"


async def _add(call: Call[App], text: str) -> Reply:
    if len(text) > LONGEST_CHECK:
        raise UserError(tr("A check has at most {longest_check:,} characters.", longest_check=LONGEST_CHECK))
    config = call.app.settings("heartbeat", HeartbeatConfig)
    zone = await zone_for(call, config.schedule)
    fields = {"schedule": config.schedule, "zone": zone, "text": text, "model": config.model}

    def add(db: Connection) -> str:
        saved = add_in_chat(db, call.app, call.principal, CHECK, call.lane, typed=True, **fields)
        return f"{saved}\n\n{tr(COSTS)}"

    return Reply.written(add)


async def _quiet(call: Call[App], text: str) -> Reply:
    hours = None
    if text != "off":
        ends = re.split(r"\s*(?:-|–|~|～|到|\bto\b|\buntil\b)\s*", text.removeprefix("from "))
        if len(ends) != 2:
            raise UserError(tr(USAGE))
        start, end = (at.hour * 60 + at.minute for at in map(phrases.time_of_day, ends))
        if start == end:
            raise UserError(tr("Quiet hours must end at another time than they begin."))
        zone = call.person.timezone or await ask_zone(call)
        hours = QuietHours(call.audience.scope, start, end, zone)
    told = _quiet_words(hours) if hours else tr("Alerts can come at any hour.")
    return Reply(told, store=lambda db: checks.set_quiet_hours(db, call.audience, hours))


def _quiet_words(hours: QuietHours) -> str:
    start, end = (f"{minute // 60:02}:{minute % 60:02}" for minute in (hours.start, hours.end))
    return tr(
        "Alerts wait from {start} to {end} ({zone}).", start=start, end=end, zone=escape_markdown(hours.zone)
    )
