"""Events as Markdown for a chat."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from adapters.markdown import escape_markdown
from bot.features.calendars.events import Event, Times
from bot.features.calendars.times import day_of
from i18n import tr
from i18n.formats import day_in_words
from scheduler.schedules import Once, Schedule


def day_name(day: date) -> str:
    return day_in_words(day, "{0:%a} {0.day} {0:%b %Y}", "yMMMEd")


def clock(moment: float, zone: str) -> str:
    return f"{datetime.fromtimestamp(moment, ZoneInfo(zone)):%H:%M}"


def hours(times: Event | Times, zone: str) -> str:
    """Without its first day."""
    last = day_of(max(times.start, times.end - 1), zone)
    ends_later = last > day_of(times.start, zone)
    if times.all_day:
        return tr("all day, until {day}", day=day_name(last)) if ends_later else tr("all day")
    if times.end == times.start:
        return clock(times.start, zone)
    end = f"{day_name(day_of(times.end, zone))} " * ends_later + clock(times.end, zone)
    return f"{clock(times.start, zone)}–{end}"


def when(times: Event | Times, zone: str) -> str:
    return f"{day_name(day_of(times.start, zone))}, {hours(times, zone)}"


def repeating(schedule: Schedule, first: Times) -> str:
    if isinstance(schedule, Once) or not (following := schedule.after(first.start + 86400 - 1)):
        return ""
    if not first.all_day:
        return schedule.in_words()
    again = tr("again on {day}", day=day_name(day_of(following, first.zone)))
    last = getattr(schedule, "last", None)
    ending = tr("last on {day}", day=day_name(day_of(last, first.zone))) if last else tr("and so on")
    return f"{again}, {ending}"


def title(event: Event) -> str:
    place = f" ({event.location})" if event.location else ""
    return escape_markdown(f"{event.title or tr('No title')}{place}")


def time_of(event: Event, first: date, zone: str) -> str:
    """Under its first day, or under the day `first` if it began earlier."""
    began_before = day_of(event.start, zone) < first and not event.all_day
    return (when if began_before else hours)(event, zone)


def line(event: Event, first: date, zone: str) -> str:
    return f"- {time_of(event, first, zone)}: {title(event)}"


def in_days(events: Iterable[Event], first: date, zone: str) -> dict[date, list[Event]]:
    days: dict[date, list[Event]] = {}
    for event in events:
        days.setdefault(max(first, day_of(event.start, zone)), []).append(event)
    return days


def by_day(events: Iterable[Event], first: date, zone: str, in_detail: bool = False) -> str:
    def shown(event: Event) -> str:
        details = [event.calendar, "repeats" * bool(event.occurrence), event.notes] if in_detail else []
        return " · ".join([line(event, first, zone), *filter(None, details)])

    days = in_days(events, first, zone).items()
    return "\n\n".join("\n".join([f"**{day_name(day)}**", *map(shown, found)]) for day, found in days)


def nothing(first: date, end: date) -> str:
    days = "–".join(dict.fromkeys(map(day_name, (first, end - timedelta(1)))))
    return tr("No events: {days}.", days=days)
