"""An event's times, as people say them."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from agent.tools.base import ToolError
from bot.features.calendars.events import Event, Times
from scheduler import phrases
from scheduler.grammar.when import not_understood
from scheduler.recurrence import WEEKDAYS, Recurrence
from scheduler.schedules import Cron, Every, Once, Schedule
from scheduler.zones import ScheduleError

LONGEST_DAYS = 366


def midnight(day: date, zone: str) -> float:
    return datetime.combine(day, time(), ZoneInfo(zone)).timestamp()


def day_of(moment: float, zone: str) -> date:
    return datetime.fromtimestamp(moment, ZoneInfo(zone)).date()


def window(words: str, days: int, zone: str, now: float, locale: str) -> tuple[date, date]:
    """The first day, and the one after the last. With no `days`, those that the words name, or a week."""
    if not 0 <= days <= LONGEST_DAYS:
        raise ToolError(f"days must be at most {LONGEST_DAYS}.")
    if not words.strip():
        return day_of(now, zone), day_of(now, zone) + timedelta(days or 7)
    first, last = phrases.days(words, zone, now, locale)
    if not 1900 < first.year < 2200:
        raise ToolError("That year is out of range.")
    return first, first + timedelta(days) if days else last + timedelta(1)


def of_new(when: str, end: str, zone: str, now: float, locale: str) -> tuple[Times, Schedule]:
    """Its first occurrence, and all of them. A model wrote the words, so it is told what is unclear."""
    if all_day := not phrases.has_clock(when, locale):  # the day's last minute, so that today is not over
        when = f"{when} 23:59" if phrases.ISO_DAY.fullmatch(when.strip()) else f"23:59 {when}"
    try:
        found = phrases.find(when, zone, now, locale)
        if found.rest:
            raise ScheduleError(not_understood(found.rest))
    except ScheduleError as error:
        raise ToolError(
            f"Nothing was added. {error} Dates can be ISO; `end` takes the event's end."
        ) from None
    schedule = found.schedule
    start = schedule.after(now) or now
    zone = zone if isinstance(schedule, Once) else schedule.zone
    if not all_day:
        return _checked(
            Times(start, _end(start, end, zone, locale) if end else start + 3600, False, zone)
        ), schedule
    first = day_of(start, zone)
    last = phrases.days(end, zone, midnight(first, zone), locale)[1] if end else first
    return _checked(Times(midnight(first, zone), midnight(last + timedelta(1), zone), True, zone)), schedule


def of_moved(event: Event, words: str, end: str, zone: str, now: float, locale: str) -> Times:
    """What the words leave out stays as it was, as does the length."""
    start, length = event.start, event.end - event.start
    if event.all_day and not (words and phrases.has_clock(words, locale)):
        first = phrases.days(words, zone, now, locale)[0] if words else day_of(start, zone)
        last = (
            phrases.days(end, zone, now, locale)[1] if end else first + timedelta(round(length / 86400) - 1)
        )
        return _checked(Times(midnight(first, zone), midnight(last + timedelta(1), zone), True, zone))
    if phrases.ISO_DAY.fullmatch(words.strip()):
        words = f"{words} {datetime.fromtimestamp(start, ZoneInfo(zone)):%H:%M}"
    if words:
        if not isinstance(new := phrases.moved(Once(start, zone), words, zone, now, locale).schedule, Once):
            raise ToolError("Name one time. To change how an event repeats, cancel it and add it anew.")
        start = new.at
    length = 3600 if event.all_day else length
    return _checked(Times(start, _end(start, end, zone, locale) if end else start + length, False, zone))


def rule_of(schedule: Schedule, times: Times) -> str:
    """As an RRULE."""
    if isinstance(schedule, Once):
        return ""
    if isinstance(schedule, Cron):
        rule, last = _of_cron(schedule.line), None
    elif isinstance(schedule, Recurrence) and len(schedule.minutes) == 1:
        rule, last = str(schedule).partition(" ")[0], schedule.last
    elif isinstance(schedule, Every) and not schedule.seconds % 86400:
        rule, last = f"FREQ=DAILY;INTERVAL={schedule.seconds // 86400}", schedule.last
    else:
        rule, last = "", None
    if not rule:
        raise ToolError("An event repeats at most once a day. Add one for each time of day.")
    if last and times.all_day:
        return f"{rule};UNTIL={day_of(last, times.zone):%Y%m%d}"
    return f"{rule};UNTIL={datetime.fromtimestamp(last, UTC):%Y%m%dT%H%M%SZ}" if last else rule


def _of_cron(line: str) -> str:
    if not (match := re.fullmatch(r"\d+ \d+ ([\d,-]+|\*) ([\d,-]+|\*) ([\d,-]+|\*)", line)):
        return ""
    monthdays, months, weekdays = map(_numbers, match.groups())
    if monthdays and weekdays:  # cron means either, and iCalendar both
        return ""
    frequency = ("YEARLY" if months else "MONTHLY") if monthdays else "WEEKLY" if weekdays else "DAILY"
    parts: dict[str, Sequence[object]] = {
        "BYMONTH": months,
        "BYMONTHDAY": monthdays,
        "BYDAY": [WEEKDAYS[(day - 1) % 7] for day in weekdays],
    }
    listed = (f";{name}={','.join(map(str, values))}" for name, values in parts.items() if values)
    return f"FREQ={frequency}{''.join(listed)}"


def _numbers(field: str) -> list[int]:
    ranges = re.findall(r"(\d+)(?:-(\d+))?", field)
    return [number for first, last in ranges for number in range(int(first), int(last or first) + 1)]


def _end(start: float, words: str, zone: str, locale: str) -> float:
    """The first such time after the start."""
    return phrases.find(words, zone, start, locale).schedule.after(start) or start


def _checked(times: Times) -> Times:
    if not 0 <= times.end - times.start <= LONGEST_DAYS * 86400 or (
        times.all_day and times.end == times.start
    ):
        raise ToolError("An event must end after it starts, and within a year.")
    return times
