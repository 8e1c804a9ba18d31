"""Turns what was said into a schedule, by the calendar. What it leaves open becomes a question."""

from calendar import monthrange
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from itertools import islice, product

from msgspec.structs import replace

from scheduler.grammar.when import DAY, ONE_DAY, Clock, Span, When
from scheduler.recurrence import Recurrence
from scheduler.schedules import Cron, Every, Once, Schedule
from scheduler.zones import ScheduleError, find_zone, known_zone

SHORTEST_INTERVAL = 60
LONGEST_WAIT = 50 * 366 * DAY
MOST_RUNS = 1000
EXAMPLES = "Write one like 'in 20m', 'tomorrow 9:00', 'weekdays 8:00', 'every 2h' or '0 9 * * 1-5'."
WHICH_DAY = "On which day? Write it like 'today', 'friday' or '3 May'."
WHICH_TIME = "At what time? Write it like 8am or 20:00."
HOW_OFTEN = "How often, and when? Write it like 'daily 8:00 and 20:00' or 'every other tuesday'."
USUAL_HOUR = {"": 9, "morning": 9, "noon": 12, "afternoon": 15, "evening": 18, "night": 21}
# The hours of each part of the day. Those from 24 on are in the night that follows it.
HOURS = {
    "am": range(12),
    "pm": range(12, 24),
    "dawn": range(9),
    "morning": range(1, 13),
    "noon": range(10, 16),
    "afternoon": range(10, 22),
    "evening": range(16, 28),
    "night": range(17, 29),
    "dark": [*range(1, 7), *range(19, 25)],
}


class UnclearTime(ScheduleError):
    """The text is a question for the person: part of the time can be read in two ways, or not at all."""

    known = When()  # what an answer is added to
    rest = ""


def schedule_of(when: When, zone: str, now: float) -> Schedule:
    if when.doubt:
        raise UnclearTime(when.doubt)
    for limit in filter(None, (when.start, when.end)):
        if limit.doubt:
            raise UnclearTime(limit.doubt)
    if when.lacks and not when.aspects & {when.lacks, "repeat" if when.lacks == "day" else when.lacks}:
        raise UnclearTime({"day": WHICH_DAY, "clock": WHICH_TIME, "repeat": HOW_OFTEN}[when.lacks])
    if when.shift:
        if when.shift.roughly < 0 or when.aspects != {"day"} or len(when.said.keys() - {"hint", "lacks"}) > 1:
            raise UnclearTime("When exactly? Write it like 'friday 17:00'.")
        when = When(delay=when.shift)
    for length in filter(None, (when.delay, when.every, when.length, (when.start or when).delay)):
        if length.roughly > LONGEST_WAIT:
            raise ScheduleError(f"That is more than 50 years away. {EXAMPLES}")
    if when.count > MOST_RUNS:
        raise ScheduleError(f"At most {MOST_RUNS:,} times can be counted. Name an end, like 'until 3 May'.")
    there = find_zone(when.zone).key if when.zone else zone
    if when.repeats:
        return _repeating(when, there, now)
    schedule = _once(when, there, now)
    return replace(schedule, zone=zone or there or "UTC") if isinstance(schedule, Once) else schedule


def minute_of(clock: Clock, part: str = "") -> int:
    """From the start of the day."""
    part = clock.part or part
    hours = [clock.hour]
    if part and not (clock.form == "exact" and not clock.part and clock.hour in (12, 24)):
        halves = [clock.hour % 12 + shift for shift in (0, 12, 24)] if 0 < clock.hour <= 12 else []
        hours = [hour for hour in halves or [clock.hour, clock.hour + 24] if hour in HOURS[part]]
    if clock.hour > 24 or clock.minute > 59:
        raise ScheduleError(f"{clock.hour}:{clock.minute:02} is not a time of day. Write one like 18:30.")
    if not hours:
        raise UnclearTime(WHICH_TIME)
    return hours[0] * 60 + clock.minute


def _minutes(when: When, local: datetime | None = None) -> list[int]:
    """The times of day. `local` is the present, if the day may be today."""
    if when.window:
        raise UnclearTime(WHICH_TIME)
    if not when.clocks:
        if when.part not in USUAL_HOUR:
            raise UnclearTime(WHICH_TIME)
        return [USUAL_HOUR[when.part] * 60]
    minutes = set()
    for clock in when.clocks:
        minute = minute_of(clock, when.part)
        if clock.is_open and not when.part and when.hint != "morning":
            passed = local.hour * 60 + local.minute if local else -1
            only_later = minute <= passed < minute + 720 and (clock.form == "spoken" or clock.hour < 7)
            is_first_of_two = clock is when.clocks[0] and clock.form == "written" and len(when.clocks) > 1
            if only_later and when.days_ahead == 0:
                minute += 720
            elif (
                only_later
                or when.hint
                or (clock.hour < 7 and not is_first_of_two)
                or (clock.form == "spoken" and any(c.part for c in when.clocks))
            ):
                said = f"{clock.hour}:{clock.minute:02}".removesuffix(":00")
                raise UnclearTime(f"Morning or afternoon? Write it like {said}am or {said}pm.")
        minutes.add(minute)
    return sorted(minutes)


def _once(when: When, zone: str, now: float) -> Schedule:
    if when.start:
        if not (joined := replace(when, start=None).joined(when.start)) or when.end:
            raise UnclearTime(HOW_OFTEN)
        when = joined
    if when.aspects & {"end", "exception"}:
        raise UnclearTime(HOW_OFTEN)
    delay = when.delay
    if (
        delay
        and not delay.months
        and not when.aspects - {"day", "zone"}
        and not when.without("zone").said.keys()
        - {"delay", "hint", "lacks"}
        - ({"days_ahead"} if when.days_ahead == 0 else set())
    ):
        return Once(int(now) + delay.seconds, zone)
    if delay and delay.is_short:
        raise UnclearTime("That names more than one time. Which is it? Write it like 'in 2h' or '17:00'.")
    if not when.aspects & {"day", "period", "clock", "part"}:
        raise UnclearTime(WHICH_TIME)
    local = datetime.fromtimestamp(now, find_zone(known_zone(zone)))
    may_be_today = when.days_ahead == 0 or not when.aspects & {"day", "period"}
    minutes = _minutes(when, local if may_be_today else None)
    if delay and not when.clocks and not when.part and not when.weekdays:
        minutes = [local.hour * 60 + local.minute]
    if may_be_today and minutes[0] >= 1440 and _instant(local.date(), minutes[0] - 1440, zone) > now:
        minutes = [minute - 1440 for minute in minutes]  # "tonight at 2", said after midnight
    days = _days(when, local, minutes[-1])
    if not when.clocks and days == [local.date()] and _instant(days[0], minutes[0], zone) <= now:
        raise UnclearTime(WHICH_TIME)
    if len(days) == len(minutes) == 1:
        return Once(_instant(days[0], minutes[0], zone), zone)
    if len(when.monthdays) > 1:
        rule = Recurrence("month", 1, days[0], tuple(minutes), zone, monthdays=when.monthdays)
    else:
        rule = Recurrence(
            "week", 1, days[0], tuple(minutes), zone, tuple(sorted({d.weekday() for d in days}))
        )
    return replace(rule, last=_instant(days[-1], minutes[-1], zone))


def _days(when: When, local: datetime, minute: int = 1439) -> list[date]:
    """The first day that fits, or one for each in a list. Today fits until `minute`."""
    today = local.date()
    if when.delay:
        if when.days_ahead is not None or when.monthdays:
            raise UnclearTime(WHICH_DAY)
        day = _later(today, when.delay)
        if not when.weekdays or when.delay.unit != "week":
            return _checked(day, when)
        when = replace(when, weeks_ahead=(day - today).days // 7)
    earliest = today + timedelta(minute <= local.hour * 60 + local.minute)
    if when.days_ahead is not None:
        return _checked(today + timedelta(when.days_ahead), when)
    if when.monthdays or when.nth:
        dates = [_date(replace(when, monthdays=(day,)), today, earliest) for day in when.monthdays or (0,)]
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


def _date(when: When, today: date, earliest: date) -> date:
    year = when.year or (0 if when.years_ahead is None else today.year + when.years_ahead)
    if year and not 1971 < year <= today.year + 50:
        raise ScheduleError(f"The year {year} is not within the next 50. {EXAMPLES}")
    if when.months_ahead is not None:
        first = _later(today.replace(day=1), Span("month", months=when.months_ahead))
        if when.month not in (0, first.month):
            raise UnclearTime(WHICH_DAY)
        months = [(first.year, first.month)]
    elif not when.month and (year or when.nth):
        raise UnclearTime("In which month, or how often? Write it like 'the second Tuesday of every month'.")
    else:
        years = [year] if year else range(today.year, today.year + 9)  # which reaches any 29 February
        months = [(y, m) for y, m in product(years, range(1, 13)) if when.month in (0, m)]
    for day in (day for month in months for day in _in_month(when, *month)):
        if day >= earliest or len(months) == 1 or (day == today and not when.clocks):
            return day
    raise ScheduleError(f"That is not a date: the month has no such day. {EXAMPLES}")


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
        raise UnclearTime(f"{day.day} {day:%B %Y} is a {day:%A}. {WHICH_DAY}")
    return [day]


def _repeating(when: When, zone: str, now: float) -> Schedule:
    every = when.every or Span("week", 7 * DAY)
    if not every.months and every.seconds < SHORTEST_INTERVAL:
        raise ScheduleError("That is too often: the limit is once a minute, as in 'every 1m'.")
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
        raise UnclearTime("From when, and until when? Write it like 'from tomorrow 8:00, 6 times'.")
    if (when.start == When(days_ahead=0) and not when.clocks) or not (when.start or when.clocks):
        first += every.seconds
    else:
        start = (when.start or When()).joined(When(clocks=when.clocks, hint=when.hint))
        if not start or not isinstance(once := _once(start, zone, now), Once):
            raise UnclearTime(WHICH_TIME)
        first, began = once.at, once.at - 1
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
    when = _per_period(when, every)
    minutes = tuple(_through_window(when, every) if every.is_short else _minutes(when))
    start = _days(when.start, local)[0] if when.start else local.date()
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
        return replace(rule, start=_later(start, every))
    # The intervals are counted from the first day that fits.
    if (first := replace(rule, interval=1).after(local.timestamp())) is None:
        raise ScheduleError(f"That is not a date: the month has no such day. {EXAMPLES}")
    day = datetime.fromtimestamp(first, local.tzinfo).date()
    is_next_night = first not in [_instant(day, minute, zone) for minute in minutes]
    return replace(rule, start=day - timedelta(is_next_night))


def _by_month(when: When, every: Span, start: date, minutes: tuple[int, ...], zone: str) -> Recurrence:
    is_yearly = every.unit == "year" and not every.months % 12
    if bool(when.weekdays) != bool(when.nth) and not (when.monthdays and when.start):
        raise UnclearTime("Which one in the month? Write it like 'the first Monday of every month'.")
    if is_yearly and bool(when.month) != bool(when.monthdays or when.nth):
        raise UnclearTime(WHICH_DAY)
    if when.month:
        _date(When(month=when.month, monthdays=when.monthdays or (1,)), start, start)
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


def _per_period(when: When, every: Span) -> When:
    """ "Twice a day" needs its two times, and "daily, 3 times" may mean the same."""
    named = len(when.clocks if every.roughly <= DAY else when.weekdays or when.monthdays)
    if (when.per > 1 and when.per != named) or (
        when.count and not named and not when.part and not every.is_short
    ):
        raise UnclearTime(HOW_OFTEN)
    return when


def _through_window(when: When, every: Span) -> range:
    if when.part or when.clocks or every.seconds % 60 or every.seconds > DAY or when.per > 1:
        raise UnclearTime("From what time to what time? Write it like 'from 9:00 to 17:00'.")
    first, last = 0, 1439
    if when.window:
        opens, closes = when.window
        first, last = minute_of(opens), minute_of(closes)
        if (
            opens.is_open
            and opens.form == "spoken"
            and (opens.hour < 6 or (first + 720 < last and closes.part and opens.hour < 7))
        ):
            raise UnclearTime("From what time to what time? Write it like 'from 9:00 to 17:00'.")
        if last <= first:
            last += 720 if closes.is_open and last + 720 > first else 1440
    return range(first, last + 1, every.seconds // 60)


def _bounded(rule: Recurrence, when: When, local: datetime) -> Recurrence:
    now = local.timestamp()
    if when.count and not 1 < when.count == len(when.clocks):
        return replace(rule, last=max(islice(rule.runs(now), when.count)))
    if when.length:
        first = datetime.fromtimestamp(rule.after(now) or now, local.tzinfo)
        end = datetime.combine(_later(first.date(), when.length), first.timetz())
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
        moments = (_instant(begins.date(), minute + step, zone) for step in steps)
        return next(moment for moment in moments if moment > begins.timestamp())
    if end.aspects == {"period"}:
        raise UnclearTime("Until which day? Write it like 'until 3 May'.")
    is_from_today = end.days_ahead is not None or end.delay or "period" in end.aspects
    day = _days(
        replace(end, pick=""), datetime.fromtimestamp(now, begins.tzinfo) if is_from_today else begins, 1440
    )[-1]
    return _instant(day, 1440, zone) - 1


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


def _later(day: date, length: Span) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + length.months, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1])) + timedelta(
        length.seconds // DAY
    )


def _instant(day: date, minute: int, zone: str) -> float:
    return (datetime.combine(day, time(), find_zone(zone)) + timedelta(minutes=minute)).timestamp()
