"""When a job runs: once, at an interval, by a recurrence rule, or by a crontab line as in Vixie cron."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from msgspec import Struct
from msgspec.structs import replace

from i18n import current_language, english, tr
from i18n.languages import ENGLISH
from scheduler.recurrence import MOST_TIMES_LISTED, Recurrence, with_end
from scheduler.zones import ScheduleError, find_zone, iso, moment_in_words, span_in_words, zone_in_words

LONGEST_CLOCK_CHANGE = 3 * 3600
SHORTEST_INTERVAL = 60
LONGEST_WAIT = 50 * 366 * 86400
UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


class Once(Struct, frozen=True):
    at: float
    zone: str

    def __str__(self) -> str:
        return datetime.fromtimestamp(self.at, find_zone(self.zone)).isoformat()

    def after(self, moment: float, last: float | None = None) -> float | None:
        return self.at if self.at > moment else None

    def in_words(self) -> str:
        return tr("once, on {time}", time=moment_in_words(self.at, self.zone))


class Every(Struct, frozen=True):
    """Elapsed time, whatever the clocks do."""

    seconds: int
    zone: str
    first: float | None = None
    last: float | None = None

    def __str__(self) -> str:
        text = next(
            f"every {self.seconds // size}{unit}" for unit, size in UNITS.items() if not self.seconds % size
        )
        limits = (("from", self.first), ("until", self.last))
        return text + "".join(f" {word} {iso(moment, self.zone)}" for word, moment in limits if moment)

    def after(self, moment: float, last: float | None = None) -> float | None:
        """In step with its first run, or else the one that was due at `last`, so lateness never adds up."""
        if self.first and moment < self.first:
            run = self.first
        else:
            step = self.first or (int(moment) if last is None else last)
            run = step + ((moment - step) // self.seconds + 1) * self.seconds
        return None if self.last and run > self.last else run

    def in_words(self) -> str:
        span = span_in_words(self.seconds)
        is_one_unit = current_language() == ENGLISH and span.count(" ") == 1
        return with_end(
            tr("every {span}", span=span.removeprefix("1 ") if is_one_unit else span), self.last, self.zone
        )


class Cron(Struct, frozen=True):
    line: str
    zone: str

    def __str__(self) -> str:
        return self.line

    def after(self, moment: float, last: float | None = None) -> float | None:
        return _next_by_cron(self.line, self.zone, moment)

    def in_words(self) -> str:
        cron = CronSim(self.line, datetime.now(UTC))
        if current_language() == ENGLISH:  # the library explains any line, but only in English
            words = cron.explain()
            return f"{words[0].lower()}{words[1:]} ({zone_in_words(self.zone)})"
        if rule := _as_recurrence(cron, self.zone):
            return rule.in_words()
        return tr("by the crontab line {line} ({zone})", line=self.line, zone=zone_in_words(self.zone))


Schedule = Once | Every | Cron | Recurrence


def stored(text: str, zone: str) -> Schedule:
    """The schedule whose `str` is `text`."""
    find_zone(zone)
    try:
        if match := re.fullmatch(r"every (\d+)([dhms])(?: from (\S+))?(?: until (\S+))?", text):
            first, last = (
                datetime.fromisoformat(at).timestamp() if at else None for at in match.groups()[2:]
            )
            if seconds := int(match[1]) * UNITS[match[2]]:
                return Every(seconds, zone, first, last)
        elif text.startswith("FREQ="):
            return Recurrence.read(text, zone)
        elif len(text.split()) == 5:
            _next_by_cron(text, zone, 0)
            return Cron(text, zone)
        else:
            return Once(datetime.fromisoformat(text).timestamp(), zone)
    except (ValueError, CronSimError):
        pass
    raise ScheduleError(english("Its schedule, {text!r}, cannot be read.", text=text[:80]))


@lru_cache(256)  # many jobs share a line, and fall due together
def _next_by_cron(line: str, zone_name: str, moment: float) -> float | None:
    """cronsim lists the readings of the wall clock; which instants those are is settled here.

    Given a zone, cronsim can answer with a past time inside a repeated hour, and loses runs where clocks
    change by half an hour.
    """
    zone = find_zone(zone_name)
    follows_clock = any(field.startswith("*") for field in line.split()[:2])
    # If clocks are about to go back, readings that have passed come again.
    soon = timedelta(seconds=LONGEST_CLOCK_CHANGE)
    start = min(_reading(moment, zone), _reading(moment + LONGEST_CLOCK_CHANGE, zone) - soon)
    found = []
    for reading in CronSim(line, start):
        first, second = _instants(reading, zone)
        if first > second and follows_clock:  # the clocks skip it
            continue
        while first > second:  # a job at a fixed time runs as soon as they have jumped
            reading += timedelta(minutes=1)
            first, second = _instants(reading, zone)
        if follows_clock and second > moment:
            found.append(second)
        if first > moment:
            return min([first, *found])
    return None


def _as_recurrence(cron: CronSim, zone: str) -> Recurrence | None:
    """For its words, if they would be exact."""
    minutes = tuple(sorted(hour * 60 + minute for hour in cron.hours for minute in cron.minutes))
    is_irregular = len(minutes) > MOST_TIMES_LISTED and len({b - a for a, b in pairwise(minutes)}) > 1
    weekdays = tuple(sorted({(day - 1) % 7 for day in cron.weekdays if isinstance(day, int)}))
    if is_irregular or not all(isinstance(day, int) for day in cron.weekdays):
        return None
    days = tuple(-1 if day == CronSim.LAST else day for day in sorted(cron.days))
    is_any_day, is_any_weekday, is_any_month = len(days) == 31, len(weekdays) == 7, len(cron.months) == 12
    rule = Recurrence("day", 1, cron.dt.date(), minutes, zone)
    if is_any_day and is_any_month and (cron.day_and or is_any_weekday):
        return rule if is_any_weekday else replace(rule, unit="week", weekdays=weekdays)
    if is_any_day or not (is_any_weekday and cron.day_and) or min(days) < -1:
        return None
    if is_any_month:
        return replace(rule, unit="month", monthdays=days)
    return (
        replace(rule, unit="year", monthdays=days, month=min(cron.months)) if len(cron.months) == 1 else None
    )


def _reading(moment: float, zone: ZoneInfo) -> datetime:
    return datetime.fromtimestamp(moment, zone).replace(tzinfo=None)


def _instants(reading: datetime, zone: ZoneInfo) -> tuple[float, float]:
    """Equal on an ordinary day, in order if the reading comes twice, reversed if it is skipped."""
    return reading.replace(tzinfo=zone, fold=0).timestamp(), reading.replace(tzinfo=zone, fold=1).timestamp()
