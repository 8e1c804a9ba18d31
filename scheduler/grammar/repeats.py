"""The schedule of a time that repeats."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from itertools import islice

from msgspec.structs import replace

from i18n import tr
from scheduler.grammar.dates import date_of, days_of, instant, later, once
from scheduler.grammar.hours import minute_of, minutes_of, through_window
from scheduler.grammar.questions import EXAMPLES, HOW_OFTEN, WHICH_DAY, WHICH_END, WHICH_TIME, UnclearTime
from scheduler.grammar.when import DAY, ONE_DAY, Span, When
from scheduler.recurrence import Recurrence
from scheduler.schedules import SHORTEST_INTERVAL, Cron, Every, Once, Schedule
from scheduler.zones import ScheduleError, find_zone, known_zone


def repeating(when: When, zone: str, now: float) -> Schedule:
    every = when.every or Span("week", 7 * DAY)
    if not every.months and every.seconds < SHORTEST_INTERVAL:
        raise ScheduleError(tr("That is too often: the limit is once a minute, as in 'every 1m'."))
    if every.months and every.seconds:
        raise UnclearTime(HOW_OFTEN)
    if when.weeks_ahead is not None and every.roughly < 7 * DAY and not when.aspects & {"start", "end"}:
        monday, sunday = (When(weeks_ahead=when.weeks_ahead, weekdays=(day,)) for day in (0, 6))
        when = replace(when.without("period"), start=monday, end=sunday)
    when = _with_start(when, every)
    is_counted = every.is_short or (every.counted and not every.months)
    by_calendar = when.weekdays or when.excepted or when.window or when.part or when.per
    if is_counted and not by_calendar and (every.is_short or not (when.clocks or when.start)):
        return _elapsed(when, every, zone, now)
    local = datetime.fromtimestamp(now, find_zone(known_zone(zone)))
    return _as_cron(_bounded(_recurrence(when, every, local, zone), when, local), when)


def _with_start(when: When, every: Span) -> When:
    """A single day that is named beside a repeat is its first."""
    kept = {"weekdays", "nth"} | ({"monthdays"} if every.months else set())
    kept |= {"month"} if every.unit == "year" else set()
    said = when.without("clock", "part", "zone", "repeat", "exception", "start", "end").said
    if not said.keys() - kept - {"hint", "lacks", "pick"}:
        return when
    if (
        when.start
        or (when.month and not when.monthdays)
        or (when.monthdays and not when.month and not every.months)
    ):
        raise UnclearTime(HOW_OFTEN)
    start = When(**said)
    end = (
        start
        if every.is_short and not when.clocks and not when.delay and "end" not in when.aspects
        else when.end
    )
    pattern = {name: value for name, value in said.items() if name in kept}
    return replace(when.without("day", "period"), start=start, end=end, **pattern)


def _elapsed(when: When, every: Span, zone: str, now: float) -> Every:
    schedule = Every(every.seconds, zone or "UTC")
    if not when.aspects & {"start", "end", "clock"}:
        return schedule
    first = began = float(int(now))
    if when.clocks and when.end and not when.end.clocks and not when.start:
        raise UnclearTime(
            tr("From when, and until when? Write it like 'every 2h from tomorrow 8:00, 6 times'.")
        )
    if (when.start == When(days_ahead=0) and not when.clocks) or not (when.start or when.clocks):
        first += every.seconds
    else:
        start = (when.start or When()).joined(When(clocks=when.clocks, hint=when.hint))
        if not start or not isinstance(opening := once(start, zone, now), Once):
            raise UnclearTime(WHICH_TIME)
        first, began = opening.at, opening.at - 1
    last = None
    if when.count:
        last = first + (when.count - 1) * every.seconds
    elif when.length:
        last = began + when.length.roughly
    elif when.end:
        last = _end(when.end, datetime.fromtimestamp(began, find_zone(known_zone(zone))), now)
    if last is not None:
        last -= (last - first) % every.seconds
    return replace(schedule, first=first, last=last)


def _recurrence(when: When, every: Span, local: datetime, zone: str) -> Recurrence:
    if when.start and when.start.clocks and not when.clocks and not every.is_short:
        when = replace(when, clocks=when.start.clocks, start=None)
    _require_each_time(when, every)
    minutes = tuple(through_window(when, every) if every.is_short else minutes_of(when))
    start = days_of(when.start, local)[0] if when.start else local.date()
    if every.is_short:
        every = ONE_DAY
    if when.excepted or (when.weekdays and not every.months):
        if every.months or (every.seconds != DAY and every.seconds % (7 * DAY)):
            raise UnclearTime(HOW_OFTEN)
        if not (days := tuple(sorted(set(when.weekdays or range(7)) - set(when.excepted)))):
            raise UnclearTime(WHICH_DAY)
        every = max(every, Span("week", 7 * DAY), key=lambda span: span.seconds)
        rule = Recurrence("week", every.seconds // (7 * DAY), start, minutes, zone, days)
    elif every.months:
        rule = _by_month(when, every, start, minutes, zone)
    elif every.unit == "week" and not every.seconds % (7 * DAY):
        weekday = start.weekday() if when.start or every.seconds > 7 * DAY else 0
        rule = Recurrence("week", every.seconds // (7 * DAY), start, minutes, zone, (weekday,))
    else:
        rule = Recurrence("day", every.seconds // DAY, start, minutes, zone)
    if when.nth and not every.months:
        raise UnclearTime(HOW_OFTEN)
    if every.months and rule.interval > 1 and not (when.start or when.monthdays or when.nth):
        return replace(rule, start=later(start, every))
    # The intervals are counted from the first day that fits.
    if (first := replace(rule, interval=1).after(local.timestamp())) is None:
        raise ScheduleError(
            tr("That is not a date: the month has no such day. {examples}", examples=tr(EXAMPLES))
        )
    day = datetime.fromtimestamp(first, local.tzinfo).date()
    is_next_night = first not in [instant(day, minute, zone) for minute in minutes]
    return replace(rule, start=day - timedelta(is_next_night))


def _by_month(when: When, every: Span, start: date, minutes: tuple[int, ...], zone: str) -> Recurrence:
    is_yearly = every.unit == "year" and not every.months % 12
    if bool(when.weekdays) != bool(when.nth) and not (when.monthdays and when.start):
        raise UnclearTime(tr("Which one in the month? Write it like 'the first Monday of every month'."))
    if is_yearly and bool(when.month) != bool(when.monthdays or when.nth):
        raise UnclearTime(WHICH_DAY)
    if when.month:
        date_of(When(month=when.month, monthdays=when.monthdays or (1,)), start, start)
    return Recurrence(
        "year" if is_yearly else "month",
        every.months // 12 if is_yearly else every.months,
        start,
        minutes,
        zone,
        weekdays=when.weekdays if when.nth else (),
        nth=when.nth,
        monthdays=() if when.nth else tuple(sorted(when.monthdays)) or (start.day,),
        month=(when.month or start.month) if is_yearly else 0,
    )


def _require_each_time(when: When, every: Span) -> None:
    """Saying "twice a day" takes two times, and "daily, 3 times" may mean the same."""
    named = len(when.clocks if every.roughly <= DAY else when.weekdays or when.monthdays)
    if (when.per > 1 and when.per != named) or (
        when.count and not named and not when.part and not every.is_short
    ):
        raise UnclearTime(HOW_OFTEN)


def _bounded(rule: Recurrence, when: When, local: datetime) -> Recurrence:
    now = local.timestamp()
    if when.count and not 1 < when.count == len(when.clocks):
        return replace(rule, last=max(islice(rule.runs(now), when.count)))
    if when.length:
        first = datetime.fromtimestamp(rule.after(now) or now, local.tzinfo)
        end = datetime.combine(later(first.date(), when.length), first.timetz())
        return rule.ending(end.timestamp() + when.length.seconds % DAY - 1)
    if when.end:
        begins = max(local, datetime.combine(rule.start, time(), local.tzinfo)) if when.start else local
        return rule.ending(_end(when.end, begins, now))
    return rule


def _end(end: When, begins: datetime, now: float) -> float:
    """The last day is included."""
    zone = str(begins.tzinfo)
    if end.clocks:
        minute = minute_of(end.clocks[0])
        steps = (0, 720, 1440) if end.clocks[0].is_open else (0, 1440)
        moments = (instant(begins.date(), minute + step, zone) for step in steps)
        return next(moment for moment in moments if moment > begins.timestamp())
    if end.aspects == {"period"}:
        raise UnclearTime(WHICH_END)
    is_from_today = end.days_ahead is not None or end.delay or "period" in end.aspects
    day = days_of(
        replace(end, pick=""), datetime.fromtimestamp(now, begins.tzinfo) if is_from_today else begins, 1440
    )[-1]
    return instant(day, 1440, zone) - 1


def _as_cron(rule: Recurrence, when: When) -> Schedule:
    """Where a crontab line says the same."""
    hours, minutes = (
        sorted(set(field)) for field in zip(*(divmod(m, 60) for m in rule.minutes), strict=True)
    )
    if rule.unit == "day":
        hours = sorted({hour % 24 for hour in hours})
    is_plain = rule.interval == 1 and not (when.start or rule.last or rule.nth) and hours[-1] < 24
    if not is_plain or len(hours) * len(minutes) != len(rule.minutes):
        return rule
    if any(day == -1 or (day > 28 and rule.month in (0, 2)) for day in rule.monthdays):
        return rule
    weekdays = sorted((day + 1) % 7 for day in rule.weekdays)
    fields = minutes, hours, rule.monthdays, [rule.month] * bool(rule.month), weekdays * (len(weekdays) < 7)
    return Cron(" ".join(map(_cron_field, fields)), rule.zone)


def _cron_field(values: Sequence[int]) -> str:
    if len(values) > 3 and values[-1] - values[0] == len(values) - 1:
        return f"{values[0]}-{values[-1]}"
    return ",".join(map(str, values)) or "*"
