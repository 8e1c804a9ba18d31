"""Changes the parts of a schedule that new words name, and keeps the others."""

import re
from datetime import datetime
from itertools import product

from msgspec.structs import replace

from i18n import tr_noop
from scheduler.grammar.questions import UnclearTime
from scheduler.grammar.when import DAY, ONE_DAY, Clock, Span, When, span
from scheduler.recurrence import Recurrence
from scheduler.schedules import Cron, Every, Once, Schedule
from scheduler.zones import find_zone

WHOLE_TIME = tr_noop("What is the whole new time? Write it like 'friday 17:00' or 'daily 8:00'.")


def moved(old: Schedule, new: When, zone: str, now: float) -> When:
    was = described(old, zone, now)
    new = _destination(new, was)
    if new.shift:
        return _shifted(old, was, new.shift, zone, now)
    if len(was.clocks) == len(new.clocks) == 1 and new.clocks[0].is_open and not new.part:
        clock = new.clocks[0]  # from 17:00, "to 6" is to 18:00
        if clock.form == "spoken" or clock.hour < 7:
            hour = min(clock.hour, clock.hour + 12, key=lambda hour: abs(hour - was.clocks[0].hour))
            if abs(hour - was.clocks[0].hour) <= 3:
                new = replace(new, clocks=(Clock(hour, clock.minute, "exact"),))
    is_weekly = bool(was.weekdays) and not was.nth and new.weekdays and not new.pick
    is_monthly = was.monthdays and new.monthdays and bool(was.month) == bool(new.month) and not new.year
    if new.repeats:
        if new.every and not _keeps_its_days(was, new.every):
            was = was.without("day")
        if was.every and new.habit and was.every.unit != "week":
            was = was.without("repeat")
        was = was.without("start")
    elif was.repeats and new.aspects & {"day", "period"}:
        is_one_day = "period" in new.aspects or not (is_weekly or is_monthly or (new.nth and was.nth))
        was = was.without("start", *["repeat", "end", "day"] * is_one_day)
    elif not was.repeats and new.aspects == {"period"} and new.weeks_ahead and isinstance(old, Once):
        was = replace(
            was.without("day"), weekdays=(datetime.fromtimestamp(old.at, find_zone(zone)).weekday(),)
        )
    elif isinstance(old, Cron) and not was.repeats and not new.is_whole:
        return When(doubt=WHOLE_TIME)
    return was.amended(new)


def described(schedule: Schedule, zone: str, now: float) -> When:
    """As it could have been said. Nothing, for a crontab line that no words say."""
    if isinstance(schedule, Once):
        at = _moment(schedule.at, zone)
        return at if schedule.at > now else at.without("day")
    if isinstance(schedule, Cron):
        return _crontab(schedule.line)
    end = When(**_moment(schedule.last, schedule.zone).without("clock").said) if schedule.last else None
    if isinstance(schedule, Every):
        every = Span("second" if schedule.seconds % DAY else "day", schedule.seconds, counted=True)
        return When(every=every, end=None if every.is_short else end)
    return _recurrence(schedule, end, now)


def _keeps_its_days(was: When, every: Span) -> bool:
    """A one-off time's date becomes the first of a weekly, monthly or yearly repeat."""
    return was.every.unit == every.unit if was.every else every.roughly >= 7 * DAY


def _destination(new: When, was: When) -> When:
    """In "from Monday to Thursday" and "from 5 to 6pm", the first is where it was."""
    if new.window and not new.every:
        new = replace(new, window=None, clocks=new.window[1:])
    if new.pick == "range" and len(was.weekdays) < 2 and was.every != ONE_DAY and not new.every:
        new = replace(new, weekdays=new.weekdays[-1:], habit=False, pick="")
    if new.start and new.end and not new.repeats and not was.repeats:
        new = new.without("start", "end").amended(new.end)
    return new


def _shifted(old: Schedule, was: When, shift: Span, zone: str, now: float) -> When:
    if isinstance(old, Once) and not shift.months:
        if old.at <= now:
            return When(shift=shift)
        if shift.is_short:
            return _moment(old.at + shift.seconds, zone)
        today, day = (datetime.fromtimestamp(at, find_zone(zone)).date() for at in (now, old.at))
        return When(clocks=was.clocks, days_ahead=(day - today).days + shift.seconds // DAY)
    minutes = [clock.hour * 60 + clock.minute + shift.seconds // 60 for clock in was.clocks]
    if not shift.is_short or not minutes or not all(0 <= minute < 1440 for minute in minutes):
        raise UnclearTime(WHOLE_TIME)
    return replace(was, clocks=tuple(map(_clock, minutes)))


def _moment(moment: float, zone: str) -> When:
    at = datetime.fromtimestamp(moment, find_zone(zone))
    return When(clocks=(_clock(at.hour * 60 + at.minute),), year=at.year, month=at.month, monthdays=(at.day,))


def _clock(minute: int) -> Clock:
    return Clock(minute // 60 % 24, minute % 60, "exact", "night" if minute >= 1440 else "")


def _recurrence(rule: Recurrence, end: When | None, now: float) -> When:
    following = rule.after(now)
    keeps_step = following and (
        rule.interval > 1 or rule.start > datetime.fromtimestamp(now, find_zone(rule.zone)).date()
    )
    return When(
        clocks=tuple(map(_clock, rule.minutes)),
        every=span(rule.interval, rule.unit, counted=False),
        weekdays=rule.weekdays,
        nth=rule.nth,
        monthdays=rule.monthdays,
        month=rule.month,
        start=_moment(following, rule.zone).without("clock") if following and keeps_step else None,
        end=end,
    )


def _crontab(line: str) -> When:
    if not re.fullmatch(r"[\d,-]+ [\d,-]+ (\* \* (\*|[\d,-]+)|[\d,-]+ (\*|\d+) \*)", line):
        return When()
    minutes, hours, monthdays, months, weekdays = map(_values, line.split())
    return When(
        clocks=tuple(Clock(hour, minute, "exact") for hour, minute in product(hours, minutes)),
        every=span(1, "year" if months else "month" if monthdays else "week" if weekdays else "day", False),
        weekdays=tuple(sorted({(day - 1) % 7 for day in weekdays})),
        monthdays=monthdays,
        month=months[0] if months else 0,
    )


def _values(field: str) -> tuple[int, ...]:
    ranges = re.findall(r"(\d+)(?:-(\d+))?", field)
    return tuple(value for first, last in ranges for value in range(int(first), int(last or first) + 1))
