"""The admins' report of a week's usage, cost and failures. It holds counts and names, and nobody's words."""

from collections.abc import Sequence
from datetime import date, timedelta

from sqlalchemy import Connection

from adapters.markdown import as_code
from i18n import tr, tr_plural
from i18n.formats import day_in_words
from memory.knowledge import reflections
from memory.models import usage
from memory.models.usage import Grouping, ReportRow
from memory.reports import health
from memory.work import jobs

DAYS = 7
BAR_WIDTH = 14  # fits a phone


def tokens_by_day(db: Connection, now: float) -> dict[date, int]:
    """The seven whole days before today, and today so far. Days are the host's, as they are for budgets."""
    today = date.fromtimestamp(now)  # noqa: DTZ012
    days = [today - timedelta(n) for n in range(DAYS, -1, -1)]
    tokens = {line.key: line.input + line.output for line in usage.report(db, "day", days[0].isoformat())}
    return {day: tokens.get(day.isoformat(), 0) for day in days}


def write(db: Connection, now: float) -> str:
    tokens = tokens_by_day(db, now)
    days = list(tokens)
    first = days[0].isoformat()
    since = now - DAYS * 86400
    by_day = usage.report(db, "day", first)
    parts = [
        tr(
            "**Usage since {day}**: {spent}",
            day=day_in_words(days[0], "{0:%a} {0.day} {0:%b}", "MMMEd"),
            spent=_spent(by_day),
        ),
        tr("Tokens a day:")
        + "\n"
        + chart([(day_in_words(day, "{0:%a %d}", "Ed"), tokens[day]) for day in days]),
    ]
    groupings: dict[Grouping, str] = {
        "person": tr("By person"),
        "room": tr("By room"),
        "purpose": tr("By purpose"),
        "model": tr("By model"),
    }
    for by, heading in groupings.items():
        if lines := [line for line in usage.report(db, by, first) if line.key is not None][:5]:
            parts.append(f"**{heading}**\n" + "\n".join(f"- {as_code(x.name)}: {_spent([x])}" for x in lines))
    runs = jobs.outcomes(db, since)
    tools = reflections.failures_by_tool(db, since)
    turns, undelivered = health.losses(db, since)
    failures = {
        tr("Turns that failed"): turns,
        tr("Messages that could not be delivered"): undelivered,
        tr("Job runs that failed"): runs.get("failed", 0),
        tr("Job runs missed"): runs.get("missed", 0),
        tr("Tool calls that failed"): sum(tools.values()),
    }
    counts = "\n".join(f"- {name}: {count:,}" for name, count in failures.items() if count)
    return "\n\n".join([*parts, f"**{tr('Failures')}**\n{counts}" if counts else tr("No failures.")])


def chart(values: Sequence[tuple[str, int]]) -> str:
    """Bars of text beside the picture, for a screen reader and the terminal."""
    top = max(value for _, value in values) or 1
    rows = []
    for label, value in values:
        whole, eighths = divmod(max(round(value / top * BAR_WIDTH * 8), value > 0), 8)
        rows.append(f"{label} {value:>10,} {'█' * whole}{' ▏▎▍▌▋▊▉'[eighths]}".rstrip())
    return "```\n" + "\n".join(rows) + "\n```"


def _spent(lines: Sequence[ReportRow]) -> str:
    total = usage.summed(lines)
    tokens = total.input + total.output
    text = tr_plural(
        "{count:,} call, {tokens:,} tokens", "{count:,} calls, {tokens:,} tokens", total.calls, tokens=tokens
    )
    if total.unpriced == tokens > 0:
        return f"{text}, {tr('price unknown')}"
    price = f"${total.cost:,.2f}"
    return f"{text}, {tr('at least {price}', price=price) if total.unpriced else price}"
