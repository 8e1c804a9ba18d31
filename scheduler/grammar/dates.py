"""The days that words name, and the schedule of a time that does not repeat."""

from calendar import monthrange
from datetime import date, datetime, time, timedelta
from itertools import product

from msgspec.structs import replace

from i18n import tr
from i18n.formats import day_in_words, weekday_name
from scheduler.grammar.hours import minutes_of
from scheduler.grammar.questions import EXAMPLES, HOW_OFTEN, WHICH_DAY, WHICH_TIME, UnclearTime
from scheduler.grammar.when import DAY, Span, When
from scheduler.recurrence import Recurrence
from scheduler.schedules import Once
from scheduler.zones import ScheduleError, find_zone, known_zone


def once(when: When, zone: str, now: float) -> Once | Recurrence:
    """A list of days or times is a recurrence that ends after the last."""
    joined = replace(when, start=None).joined(when.start) if when.start else when
    if not joined or when.aspects & {"end", "exception"}:
        raise UnclearTime(HOW_OFTEN)
    when, delay = joined, joined.delay
    is_only_a_wait = not (
        when.aspects - {"day", "zone"} or when.days_ahead or when.weekdays or when.monthdays
    )
    if delay and not delay.months and is_only_a_wait:
        return Once(int(now) + delay.seconds, zone)
    if (delay and delay.is_short) or when.aspects <= {"zone"}:
        raise UnclearTime(WHICH_TIME)
    local = datetime.fromtimestamp(now, find_zone(known_zone(zone)))
    may_be_today = when.days_ahead == 0 or not when.aspects & {"day", "period"}
    minutes = (
        [local.hour * 60 + local.minute]
        if delay and is_only_a_wait
        else minutes_of(when, local if may_be_today else None)
    )
    if may_be_today and minutes[0] >= 1440 and instant(local.date(), minutes[0] - 1440, zone) > now:
        minutes = [minute - 1440 for minute in minutes]  # "tonight at 2", said after midnight
    days = days_of(when, local, minutes[-1])
    if not when.clocks and days == [local.date()] and instant(days[0], minutes[0], zone) <= now:
        raise UnclearTime(WHICH_TIME)
    last = instant(days[-1], minutes[-1], zone)
    if len(days) == len(minutes) == 1:
        return Once(last, zone)
    if len(when.monthdays) > 1:
        return Recurrence("month", 1, days[0], tuple(minutes), zone, monthdays=when.monthdays, last=last)
    weekdays = tuple(sorted({day.weekday() for day in days}))
    return Recurrence("week", 1, days[0], tuple(minutes), zone, weekdays, last=last)


def days_of(when: When, local: datetime, minute: int = 1439) -> list[date]:
    """The first day that fits, or one for each in a list. Today fits until `minute`."""
    today = local.date()
    if when.delay:
        if when.days_ahead is not None or when.monthdays:
            raise UnclearTime(WHICH_DAY)
        day = later(today, when.delay)
        if not when.weekdays or when.delay.unit != "week":
            return _checked(day, when)
        when = replace(when, weeks_ahead=(day - today).days // 7)
    earliest = today + timedelta(minute <= local.hour * 60 + local.minute)
    if when.days_ahead is not None:
        return _checked(today + timedelta(when.days_ahead), when)
    if when.monthdays or when.nth:
        dates = [date_of(replace(when, monthdays=(day,)), today, earliest) for day in when.monthdays or (0,)]
        return sorted(day for found in dates for day in _checked(found, replace(when, monthdays=())))
    if when.month or when.months_ahead is not None or when.years_ahead is not None:
        raise UnclearTime(WHICH_DAY)
    if when.weeks_ahead is not None:
        if not when.weekdays and not when.weeks_ahead:
            raise UnclearTime(WHICH_DAY)
        monday = today + timedelta(7 * when.weeks_ahead - today.weekday())
        days = sorted(monday + timedelta(day) for day in when.weekdays or [today.weekday()])
    elif when.weekdays:
        first = today + timedelta(1) if when.pick == "next" else earliest
        days = sorted(first + timedelta((day - first.weekday()) % 7) for day in when.weekdays)
    else:
        days = [earliest]
    return days[:1] if when.pick == "first" else days


def date_of(when: When, today: date, earliest: date) -> date:
    year = when.year or (0 if when.years_ahead is None else today.year + when.years_ahead)
    if year and not 1971 < year <= today.year + 50:
        raise ScheduleError(
            tr("The year {year} is not within the next 50. {examples}", year=year, examples=tr(EXAMPLES))
        )
    if when.months_ahead is not None:
        first = later(today.replace(day=1), Span("month", months=when.months_ahead))
        if when.month not in (0, first.month):
            raise UnclearTime(WHICH_DAY)
        months = [(first.year, first.month)]
    elif not when.month and (year or when.nth):
        raise UnclearTime(
            tr("In which month, or how often? Write it like 'the second Tuesday of every month'.")
        )
    else:
        years = [year] if year else range(today.year, today.year + 9)  # which reaches any 29 February
        months = [(y, m) for y, m in product(years, range(1, 13)) if when.month in (0, m)]
    for day in (day for month in months for day in _in_month(when, *month)):
        if day >= earliest or len(months) == 1 or (day == today and not when.clocks):
            return day
    raise ScheduleError(
        tr("That is not a date: the month has no such day. {examples}", examples=tr(EXAMPLES))
    )


def _in_month(when: When, year: int, month: int) -> list[date]:
    days = [date(year, month, day + 1) for day in range(monthrange(year, month)[1])]
    position = when.nth or when.monthdays[0]
    days = [day for day in days if not when.nth or day.weekday() in when.weekdays]
    return days[-1:] if position == -1 else days[position - 1 : position]


def _checked(day: date, when: When) -> list[date]:
    """Whatever else was said of the day must be true of it."""
    facts = ((day.weekday(), when.weekdays), (day.day, when.monthdays), (day.month, {when.month} - {0}))
    if any(said and fact not in said for fact, said in facts) or (
        when.days_ahead is not None and when.weeks_ahead
    ):
        named = day_in_words(day, "{0.day} {0:%B %Y}", "yMMMd")
        fact = tr("{date} is a {weekday}.", date=named, weekday=weekday_name(day.weekday()))
        raise UnclearTime(f"{fact} {tr(WHICH_DAY)}")
    return [day]


def later(day: date, length: Span) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + length.months, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1])) + timedelta(
        length.seconds // DAY
    )


def instant(day: date, minute: int, zone: str) -> float:
    return (datetime.combine(day, time(), find_zone(zone)) + timedelta(minutes=minute)).timestamp()
