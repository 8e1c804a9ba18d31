"""Reads a schedule as people write it: in any of Mynah's languages, as a crontab line or an ISO time.

`language` is the person's, such as "de" or "en-GB", if it is known. Every language is read in any case; it
settles only what the words leave open, such as the order of day and month.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from i18n import tr
from scheduler import notations
from scheduler.grammar import moving
from scheduler.grammar.dates import days_of
from scheduler.grammar.hours import USUAL_HOUR, minute_of
from scheduler.grammar.questions import EXAMPLES, UnclearTime
from scheduler.grammar.resolving import schedule_of
from scheduler.grammar.when import ONE_DAY, When
from scheduler.schedules import Every, Once, Schedule
from scheduler.zones import ScheduleError, find_zone, moment_in_words

if TYPE_CHECKING:
    from scheduler.grammar.reading import Reading

__all__ = [
    "Found",
    "NotASchedule",
    "UnclearTime",
    "answered",
    "complete",
    "find",
    "moved",
    "parse",
    "time_of_day",
]
LONGEST_PHRASE = 400
ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
EVERY = ("{}", "every {}", "alle {}", "cada {}", "toutes les {}", "a cada {}", "каждые {}", "每{}", "{}ごと")


class NotASchedule(ScheduleError):
    """The text has the form of no schedule at all."""


class Found(Struct, frozen=True):
    schedule: Schedule
    phrase: str  # `parse` reads it as `schedule`, in any language
    rest: str  # the sentence without its time


def parse(text: str, zone: str, now: float, language: str = "") -> Schedule:
    """A schedule with a run after `now`. With no `zone`, one that depends on a zone raises `ZoneNeeded`.

    All of `text` must be the schedule. It may come from a file or a program, so 3:30 is in the night.
    """
    return _whole(text, zone, now, language).schedule


def find(sentence: str, zone: str, now: float, language: str = "") -> Found:
    """The time in a sentence, wherever its parts stand."""
    if found := _in_notation(sentence, zone, now):
        return found
    reading = _time_in(sentence, language)
    return _found(reading.when, reading.rest, zone, now)


def find_routine(sentence: str, zone: str, now: float, language: str = "") -> Found:
    """As `find`, for something that is done each morning unless the sentence says otherwise."""
    if found := _in_notation(sentence, zone, now):
        return found
    reading = _time_in(sentence, language)
    when = replace(reading.when, hint="morning")
    when = when if when.aspects & {"day", "period", "repeat"} else replace(when, every=ONE_DAY)
    return _found(when, reading.rest, zone, now)


def answered(question: UnclearTime, answer: str, zone: str, now: float, language: str = "") -> Found:
    """What was known before `question`, with what the answer adds or corrects."""
    if found := _in_notation(answer, zone, now):
        return replace(found, rest=question.rest)
    if half := re.fullmatch(r"(?i)\W*([ap])\.?m\W*", answer):
        new = When(part=f"{half[1].lower()}m")
    else:
        new = _time_in(f"at {answer}" if answer.strip().isdecimal() else answer, language).when
    if question.known.lacks == "end" and new.aspects <= {"day", "period"}:
        new = When(end=new)
    return _found(question.known.amended(new), question.rest, zone, now)


def complete(
    copy: str, message: str, zone: str, now: float, language: str = "", *, trusted: bool = False
) -> Found:
    """The time that a person's `message` means, given a model's `copy` of it.

    The message decides. A `trusted` model may add what it knows from the conversation, work out what the
    grammar cannot, and pick one of several times.
    """
    if not trusted:
        with suppress(NotASchedule):
            return find(message, zone, now, language)
    elif (said := _read(message, language)) and (found := _checked(copy, said, zone, now, language)):
        return found
    return _whole(copy, zone, now, language)


def moved(old: Schedule, words: str, zone: str, now: float, language: str = "") -> Found:
    """`old` with the parts that `words` name replaced."""
    if found := _in_notation(words, zone, now):
        return found
    reading = _time_in(words, language)
    zone = zone and find_zone(zone).key
    return _found(moving.moved(old, reading.when, zone or old.zone, now), reading.rest, zone, now)


def has_time(sentence: str) -> bool:
    try:
        find(sentence, "UTC", datetime.now(UTC).timestamp())
    except ScheduleError as error:
        return not isinstance(error, NotASchedule)
    return True


def has_clock(text: str, language: str = "") -> bool:
    """Whether it says more than a day."""
    if re.search(r"\d:\d\d|\*", text) or not (reading := _read(text, language)):
        return not ISO_DAY.fullmatch(text.strip())
    when = reading.when
    return bool(when.aspects & {"clock", "part"} or (when.delay and when.delay.is_short))


def days(text: str, zone: str, now: float, language: str = "") -> tuple[date, date]:
    """The first and the last of the days that `text` names. Only an ISO date can lie in the past."""
    local = datetime.fromtimestamp(now, find_zone(zone))
    if iso := re.fullmatch(rf"({ISO_DAY.pattern})(?:[T ]\d\d?:[\d:.+Z-]+)?", text.strip()):
        with suppress(ValueError):
            return (date.fromisoformat(iso[1]),) * 2
    # "Today" is no time for a reminder, but it is a day.
    reading = _read(text, language) or _read(f"{text} 12:00", language)
    if not reading or reading.rest or reading.when.repeats or not reading.when.aspects & {"day", "period"}:
        raise NotASchedule(tr("“{words}” is no date, as “Friday” or “3 May” is.", words=text[:80]))
    when = reading.when
    if when.doubt:
        raise UnclearTime(when.doubt)
    if when.weeks_ahead is not None and not when.weekdays:
        when = replace(when, weekdays=(0, 6))
    found = days_of(replace(when, pick="") if when.pick == "first" else when, local)
    if when.pick == "first" and (found[-1] - found[0]).days > 1:  # "this weekend", said on a Sunday
        return found[0], found[0]
    return max(found[0], local.date()), found[-1]


def interval(text: str, language: str = "") -> int | None:
    """The seconds in "20m", "every 20 minutes" or "每20分钟"."""
    for form in EVERY:
        with suppress(ScheduleError):
            every = parse(form.format(text), "UTC", datetime.now(UTC).timestamp(), language)
            if isinstance(every, Every):
                return every.seconds
    return None


def time_of_day(text: str) -> time:
    reading = _read(f"at {text}" if re.fullmatch(r"[\d.]+", text) else text, "")
    if reading and not reading.rest and not reading.when.doubt and reading.when.aspects <= {"clock", "part"}:
        with suppress(ScheduleError):
            if reading.when.clocks:
                return time(*divmod(minute_of(reading.when.clocks[0], reading.when.part) % 1440, 60))
            if reading.when.part in USUAL_HOUR.keys() - {""}:
                return time(USUAL_HOUR[reading.when.part])
    raise ScheduleError(tr("{text!r} is not a time of day. Write one like 18:30 or 6:30pm.", text=text[:40]))


def _read(text: str, language: str) -> "Reading | None":
    from scheduler.grammar.reading import read  # which builds the rules, and loads the tables

    return read(text, language)


def _time_in(sentence: str, language: str) -> "Reading":
    if not (reading := _read(sentence, language)):
        raise NotASchedule(tr("I found no time in that. {examples}", examples=tr(EXAMPLES)))
    return reading


def _whole(text: str, zone: str, now: float, language: str) -> Found:
    if len(text) > LONGEST_PHRASE and not text.startswith("FREQ="):
        raise ScheduleError(
            tr(
                "A schedule has at most {longest_phrase} characters. {examples}",
                longest_phrase=LONGEST_PHRASE,
                examples=tr(EXAMPLES),
            )
        )
    if schedule := notations.read(text, zone, now):
        return Found(_coming(schedule, now), str(schedule), "")
    reading = _read(text.strip().strip(notations.QUOTES), language)
    if not reading or (reading.rest and not reading.when.doubt):
        raise NotASchedule(
            tr("{text!r} is not a schedule. {examples}", text=text.strip(), examples=tr(EXAMPLES))
        )
    return _found(_literal(reading.when), "", zone, now)


def _in_notation(sentence: str, zone: str, now: float) -> Found | None:
    if not (found := notations.find(sentence, zone, now)):
        return None
    schedule, rest = found
    return Found(_coming(schedule, now), str(schedule), rest)


def _checked(copy: str, said: "Reading", zone: str, now: float, language: str) -> Found | None:
    """The time by what was `said`, unless a trusted model's `copy` is to stand."""
    if (copied := _copied(copy, zone, now, language)) is None:
        return _found(said.when, said.rest, zone, now) if said.is_only else None
    is_part = bool(copied.said) and _literal(said.when.amended(copied)) == _literal(said.when)
    is_plain = said.is_asked and said.is_only and bool(copied.said or said.when.is_whole)
    if said.when.doubt or not (is_part or is_plain):
        return None
    with suppress(UnclearTime):
        return _found(said.when if said.when.is_whole else copied.amended(said.when), said.rest, zone, now)
    return _found(said.when.amended(_literal(copied)), said.rest, zone, now)


def _copied(copy: str, zone: str, now: float, language: str) -> When | None:
    """`None` if it is no schedule."""
    try:
        if schedule := notations.read(copy, zone or "UTC", now):
            return moving.described(schedule, schedule.zone, 0)
    except ScheduleError:
        return None
    reading = _read(copy, language)
    return reading.when if reading and not reading.rest and not reading.when.doubt else None


def _literal(when: When) -> When:
    clocks = (replace(clock, form="exact") if clock.form == "written" else clock for clock in when.clocks)
    return replace(when, clocks=tuple(clocks))


def _found(when: When, rest: str, zone: str, now: float) -> Found:
    try:
        schedule = _coming(schedule_of(when, zone and find_zone(zone).key, now), now)
    except UnclearTime as question:
        question.known, question.rest = replace(when, doubt=""), rest
        raise
    if isinstance(schedule, Once) and when.delay and schedule.at == int(now) + when.delay.seconds:
        return Found(schedule, f"in {when.delay.seconds}s", rest)  # the wait begins when it is saved
    return Found(schedule, str(schedule), rest)


def _coming(schedule: Schedule, now: float) -> Schedule:
    if isinstance(schedule, Once) and schedule.at <= now:
        raise ScheduleError(
            tr(
                "{time} has passed. {examples}",
                time=moment_in_words(schedule.at, schedule.zone),
                examples=tr(EXAMPLES),
            )
        )
    if schedule.after(now) is None:
        raise ScheduleError(tr("That ends before its first time. {examples}", examples=tr(EXAMPLES)))
    return schedule
