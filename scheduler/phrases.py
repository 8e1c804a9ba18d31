"""Reads a schedule as people write it: a crontab line, an ISO time, or a short English phrase."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from cronsim import CronSimError
from msgspec import Struct

from scheduler.schedules import Cron, Every, Once, Schedule
from scheduler.zones import ScheduleError, ZoneNeeded, find_zone, moment_in_words

SHORTEST_INTERVAL = 60
LONGEST_WAIT = 50 * 366 * 86400
LONGEST_PHRASE = 400
EXAMPLES = "Write one like 'in 20m', 'tomorrow 9:00', 'weekdays 8:00', 'every 2h' or '0 9 * * 1-5'."

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "hourly": "every 1h",
}
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_AMOUNT = r"(\d{1,12}(?:\.\d{1,3})? ?|an? )"
_UNIT = r"(seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d|weeks?|w)(?![a-z])"
_SPAN = re.compile(rf"(?:{_AMOUNT}{_UNIT}(?: and (?=\d)| )?)+")
_CLOCK = r"(?:\d{1,2}[:.]\d\d|\d{1,2})(?: ?[ap]m)?|noon|midnight|morning|afternoon|evening"
_DAY_THEN_CLOCK = re.compile(rf"(?:(?P<days>.+?),? )??(?:at )?(?P<clock>{_CLOCK})")
_CLOCK_THEN_DAY = re.compile(rf"(?:at )?(?P<clock>{_CLOCK}) (?P<days>.+)")
_DAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_MONTHS = "january february march april may june july august september october november december"
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve"
_TIMES_OF_DAY = {"morning": "9", "noon": "12", "afternoon": "15", "evening": "18", "midnight": "0"}
_NOT_DAYS = ("", "on", "today", "tonight", "this", "every")
_DAY_GROUPS = {
    "every": "*",
    "day": "*",
    "daily": "*",
    "weekday": "1-5",
    "weekend": "0,6",
    "week": "1",
    "weekly": "1",
}


class NotASchedule(ScheduleError):
    """The text has the form of no schedule at all."""


class UnclearTime(ScheduleError):
    """The text is a question for the person: part of the time can be read in two ways, or not at all."""


class Found(Struct, frozen=True):
    schedule: Schedule
    phrase: str  # `parse` reads it as `schedule`, in any language
    rest: str  # the sentence without its time


def find(sentence: str, zone: str, now: float, language: str = "") -> Found:
    phrase, rest = split(sentence, zone, now)
    return Found(parse(phrase, zone, now), phrase, rest)


def complete(copy: str, message: str, zone: str, now: float, language: str = "") -> Found:
    """The time that a person's `message` means, given a model's `copy` of it."""
    with suppress(NotASchedule):
        return find(message, zone, now, language)
    return Found(parse(copy, zone, now), copy, "")


def moved(old: Schedule, words: str, zone: str, now: float, language: str = "") -> Found:
    """`old` with the parts that `words` name replaced."""
    return find(words, zone, now, language)


def parse(text: str, zone: str, now: float, language: str = "") -> Schedule:
    """A schedule with a run after `now`. With no `zone`, one that depends on a zone raises `ZoneNeeded`."""
    if len(text) > LONGEST_PHRASE:
        raise ScheduleError(f"A schedule has at most {LONGEST_PHRASE} characters. {EXAMPLES}")
    phrase = " ".join(text.lower().replace("–", "-").strip().strip("'\"`“”‘’").split())
    phrase = _NICKNAMES.get(phrase, phrase)
    zone = zone and find_zone(zone).key
    for reader in (_span, _iso, _crontab, _days_and_clock):
        if schedule := reader(phrase, zone, now):
            break
    else:
        raise NotASchedule(f"{text.strip()!r} is not a schedule. {EXAMPLES}")
    if isinstance(schedule, Once) and schedule.at <= now:
        raise ScheduleError(f"{moment_in_words(schedule.at, schedule.zone)} has passed. {EXAMPLES}")
    return schedule


def split(text: str, zone: str, now: float) -> tuple[str, str]:
    """Split "in 20m to call Ben" into a phrase that `parse` takes, and what is to be said."""
    text = re.sub(r"(?i)^\s*(me|us)\s+", "", text).strip()
    # The longest phrase at the start is the schedule; failing that, the longest at the end.
    ends = [word.end() for word in re.finditer(r"\S+", text[:LONGEST_PHRASE])][:12]
    starts = [word.start() for word in re.finditer(r"(?<=\s)\S", text)][-8:]
    cuts = [(text[:end], text[end:]) for end in reversed(ends)]
    cuts += [(text[start:], text[:start]) for start in starts if len(text) - start <= LONGEST_PHRASE]
    for phrase, rest in cuts:
        if re.fullmatch(r"([\d*,/-]+\s+){2}(\S+\s+){3}\S+", phrase):
            continue  # what follows five crontab fields is text, even if it could be a sixth
        with suppress(NotASchedule):
            parse(phrase := phrase.rstrip(",:."), zone, now)
            return phrase, re.sub(r"(?i)^(to|that|-) ", "", rest.strip())
    raise NotASchedule(f"I found no time in that. {EXAMPLES}")


def time_of_day(text: str) -> time:
    text = _TIMES_OF_DAY.get(text, text)
    if match := re.fullmatch(r"(\d{1,2})(?:[:.]([0-5]\d))? ?([ap]m)?", text):
        hour, minute, half = int(match[1]), int(match[2] or 0), match[3]
        if half and 1 <= hour <= 12:
            return time(hour % 12 + 12 * (half == "pm"), minute)
        if not half and hour < 24:
            return time(hour, minute)
    raise ScheduleError(f"{text[:40]!r} is not a time of day. Write one like 18:30 or 6:30pm.")


def _known(zone: str) -> str:
    if not zone:
        raise ZoneNeeded("I do not know your time zone yet.")
    return zone


def _span(phrase: str, zone: str, now: float) -> Schedule | None:
    repeats = phrase.startswith("every ")
    span = re.sub(r"^(every|in) ", "", phrase).replace("half an hour", "30m")
    count, _, rest = span.partition(" ")
    if count in _NUMBERS.split():
        span = f"{_NUMBERS.split().index(count) + 1} {rest}"
    if repeats and span in ("second", "minute", "hour"):
        span = f"1 {span}"
    if not _SPAN.fullmatch(span):
        return None
    parts = re.findall(_AMOUNT + _UNIT, span)
    seconds = round(sum((1 if n[0] == "a" else float(n)) * _UNITS[unit[0]] for n, unit in parts))
    if seconds > LONGEST_WAIT:
        raise ScheduleError(f"{phrase!r} is more than 50 years away. {EXAMPLES}")
    if repeats and seconds < SHORTEST_INTERVAL:
        raise ScheduleError(f"{phrase!r} is too often: the limit is once a minute, as in 'every 1m'.")
    return Every(seconds, zone or "UTC") if repeats else Once(int(now) + seconds, zone or "UTC")


def _iso(phrase: str, zone: str, now: float) -> Schedule | None:
    if not re.fullmatch(r"\d{4}-\d\d-\d\d([t ]\d\d:\d\d[\d:.,]*(z|[+-][\d:]+)?)?", phrase):
        return None
    if len(phrase) == 10:
        phrase += " 09:00"
    try:
        moment = datetime.fromisoformat(phrase.upper())
    except ValueError as error:
        raise ScheduleError(f"{phrase.upper()!r} is not a time ({error}). {EXAMPLES}") from None
    return _once(moment, zone, now)


def _once(moment: datetime, zone: str, now: float) -> Once:
    if not 1971 < moment.year < 1970 + (now + LONGEST_WAIT) / 31_556_952:
        raise ScheduleError(f"The year {moment.year} is not within the next 50. {EXAMPLES}")
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=find_zone(_known(zone)))
    return Once(moment.timestamp(), zone or "UTC")


def _crontab(phrase: str, zone: str, now: float) -> Schedule | None:
    fields = phrase.replace("?", "*").split()
    if len(fields) not in (5, 6) or not all(re.fullmatch(r"[\d*,/-]+", field) for field in fields[:2]):
        return None
    if len(fields) == 6:
        if not re.fullmatch(r"[\d*,/#-]+|(sun|mon|tue|wed|thu|fri|sat)([,#-].*)?", fields[5]):
            return None
        if not re.fullmatch("0+", fields.pop(0)):
            raise ScheduleError(
                f"{phrase!r} has six fields, so it counts seconds, and the limit is once a minute. "
                "A crontab line has five, like '0 9 * * 1-5'."
            )
    line = re.sub(r"-sun\b", "-7", " ".join(fields))
    example = "The fields are minute, hour, day, month and weekday, like '0 9 * * 1-5'."
    try:
        if Cron(line, zone or "UTC").after(now) is None:
            raise ScheduleError(f"{phrase!r} never comes. {example}")
    except CronSimError as error:
        reason = str(error).lower()
        if "day-of-month" in reason and fields[2] in ("30", "31"):
            reason = "that month has no such day, so it never comes"
        raise ScheduleError(f"{phrase!r} is not a crontab line: {reason}. {example}") from None
    hourly = fields[1:] == ["*"] * 4  # so it needs no zone
    return Cron(line, (zone or "UTC") if hourly else _known(zone))


def _days_and_clock(phrase: str, zone: str, now: float) -> Schedule | None:
    for pattern in (_DAY_THEN_CLOCK, _CLOCK_THEN_DAY):
        if match := pattern.fullmatch(phrase):
            days, clock = match["days"] or "", match["clock"]
            if clock.isdigit() and not re.search(rf"\bat {clock}\b", phrase):
                continue  # a bare number could be anything
            if days in ("every", "this") and not clock.isalpha():
                continue  # only "every morning" and "this evening"
            if schedule := _on_days(days, clock, zone, now):
                if re.fullmatch("[1-6]", clock) and days != "tonight":
                    raise ScheduleError(f"Morning or afternoon? Write it like {clock}am or {clock}pm.")
                return schedule
    return _on_days(phrase, "9:00", zone, now) if phrase not in _NOT_DAYS else None


def _on_days(days: str, clock: str, zone: str, now: float) -> Schedule | None:
    days = days.removeprefix("on ")
    if weekdays := _repeating(days):
        at = time_of_day(clock)
        return Cron(f"{at.minute} {at.hour} * * {weekdays}", _known(zone))
    if monthly := re.fullmatch(r"(?:monthly|every month) (?:on )?(?:the )?(\d\d?)(?:st|nd|rd|th)?", days):
        at = time_of_day(clock)
        return _crontab(f"{at.minute} {at.hour} {monthly[1]} * *", zone, now)
    weekday = _weekday(re.sub("^(next|this) ", "", days))
    dated = re.fullmatch(r"\d{4}-\d\d-\d\d", days)
    yearly = _month_and_day(days)
    ahead = {"": 0, "this": 0, "today": 0, "tonight": 0, "tomorrow": 1, "next week": 7}.get(days)
    if not (dated or yearly or weekday is not None or ahead is not None):
        return None
    at = time_of_day(clock)
    if days == "tonight" and 5 <= at.hour < 12 and not clock.endswith("am"):
        at = at.replace(hour=at.hour + 12)
    local = datetime.fromtimestamp(now, find_zone(_known(zone)))
    day = local.date()
    passed = at <= local.time()
    if dated or yearly:
        try:
            if yearly:
                is_over = (*yearly, at) <= (day.month, day.day, local.time())
                day = date(day.year + 1 if is_over else day.year, *yearly)
            else:
                day = date.fromisoformat(days)
        except ValueError as error:
            raise ScheduleError(f"{days!r} is not a date ({error}). {EXAMPLES}") from None
    elif weekday is not None:
        day += timedelta((weekday - local.isoweekday()) % 7)
        if day == local.date() and (passed or days.startswith("next ")):
            day += timedelta(7)
    elif ahead:
        day += timedelta(ahead)
    elif passed and (not days or (days == "tonight" and at.hour < 5)):
        day += timedelta(1)
    return _once(datetime.combine(day, at), zone, now)


def _month_and_day(words: str) -> tuple[int, int] | None:
    """From "24 december" or "dec 24th"."""
    number = r"(?:the )?(\d\d?)(?:st|nd|rd|th|\.)?"
    if match := re.fullmatch(rf"{number} (?:of )?([a-z]{{3,}})|([a-z]{{3,}}) {number}", words):
        for month, name in enumerate(_MONTHS.split(), 1):
            if name.startswith(match[2] or match[3]):
                return month, int(match[1] or match[4])
    return None


def _weekday(word: str) -> int | None:
    return next((n for n, name in enumerate(_DAYS) if len(word) >= 3 and name.startswith(word)), None)


def _repeating(days: str) -> str:
    """The crontab weekday field for "daily", "every weekday", "weekly mon" or "mondays and fridays"."""
    names = re.sub(r"^(weekly|every week|every|each) (on )?", "", days)
    if names == days and not days.endswith(("days", "ends", "ly", "every")):
        return ""
    if group := _DAY_GROUPS.get(names.removesuffix("s")):
        return group
    numbers = [_weekday(name.removesuffix("s")) for name in re.split(r",? and |, ?| ", names)]
    return "" if None in numbers else ",".join(sorted({str(number) for number in numbers}))
