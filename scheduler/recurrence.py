"""Calendar repeats that a crontab line cannot say: every other week, the second Tuesday, a start, an end."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta

from msgspec import Struct
from msgspec.structs import replace

from i18n import tr, tr_noop
from i18n.formats import all_of, amount_in_words, month_name, weekday_name
from scheduler.zones import find_zone, iso, moment_in_words, zone_in_words

FREQUENCIES = {"day": "DAILY", "week": "WEEKLY", "month": "MONTHLY", "year": "YEARLY"}
WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
POSITIONS = {
    1: tr_noop("the first {days}"),
    2: tr_noop("the second {days}"),
    3: tr_noop("the third {days}"),
    4: tr_noop("the fourth {days}"),
    5: tr_noop("the fifth {days}"),
    -1: tr_noop("the last {days}"),
}
EVERY = {
    ("day", 1): tr_noop("every day"),
    ("week", 1): tr_noop("every week"),
    ("month", 1): tr_noop("every month"),
    ("year", 1): tr_noop("every year"),
    ("day", 2): tr_noop("every other day"),
    ("week", 2): tr_noop("every other week"),
    ("month", 2): tr_noop("every other month"),
    ("year", 2): tr_noop("every other year"),
}
MOST_TIMES_LISTED = 6
STORED = re.compile(
    r"FREQ=(?P<frequency>DAILY|WEEKLY|MONTHLY|YEARLY);INTERVAL=(?P<interval>[1-9]\d{0,4})"
    r"(?:;BYMONTH=(?P<month>1[0-2]|[1-9]))?(?:;BYMONTHDAY=(?P<monthdays>[-\d,]+))?"
    r"(?:;BYDAY=(?P<weekdays>[A-Z,]+))?(?:;BYSETPOS=(?P<nth>-1|[1-5]))?"
    r" AT (?P<times>(?:[0-4]\d:[0-5]\d,?)+) FROM (?P<start>\S+)(?: UNTIL (?P<last>\S+))?"
)


class Recurrence(Struct, frozen=True):
    """Days by an RFC 5545 rule, and times of day on each. A month too short for its day takes its last."""

    unit: str
    interval: int
    start: date
    minutes: tuple[int, ...]  # from the start of the day; they may reach into the next
    zone: str
    weekdays: tuple[int, ...] = ()
    nth: int = 0
    monthdays: tuple[int, ...] = ()
    month: int = 0
    last: float | None = None

    @classmethod
    def read(cls, text: str, zone: str) -> "Recurrence":
        """The reverse of `str`. Raises `ValueError`."""
        if not (match := STORED.fullmatch(text.upper())):
            raise ValueError(text)
        rule = cls(
            next(unit for unit, name in FREQUENCIES.items() if name == match["frequency"]),
            int(match["interval"]),
            date.fromisoformat(match["start"]),
            tuple(sorted(int(at[:2]) * 60 + int(at[3:]) for at in match["times"].strip(",").split(","))),
            zone,
            tuple(map(WEEKDAYS.index, match["weekdays"].split(","))) if match["weekdays"] else (),
            int(match["nth"] or 0),
            tuple(map(int, match["monthdays"].split(","))) if match["monthdays"] else (),
            int(match["month"] or 0),
            datetime.fromisoformat(match["last"]).timestamp() if match["last"] else None,
        )
        # Other mixtures may never come, which takes rrule seconds to find out.
        shape = rule.unit, bool(rule.month), bool(rule.monthdays), bool(rule.weekdays), bool(rule.nth)
        by_month = [
            (unit, unit == "year", on, not on, not on) for unit in ("month", "year") for on in (True, False)
        ]
        if shape not in [("day", False, False, False, False), ("week", False, False, True, False), *by_month]:
            raise ValueError(text)
        if not all(day == -1 or 0 < day <= 31 for day in rule.monthdays) or rule.start.year < 1971:
            raise ValueError(text)
        return rule

    def __str__(self) -> str:
        parts = {
            "FREQ": FREQUENCIES[self.unit],
            "INTERVAL": self.interval,
            "BYMONTH": self.month,
            "BYMONTHDAY": ",".join(map(str, self.monthdays)),
            "BYDAY": ",".join(WEEKDAYS[day] for day in self.weekdays),
            "BYSETPOS": self.nth,
        }
        rule = ";".join(f"{name}={value}" for name, value in parts.items() if value)
        until = "" if self.last is None else f" until {iso(self.last, self.zone)}"
        return f"{rule} at {','.join(map(_clock, self.minutes))} from {self.start}{until}"

    def after(self, moment: float, last: float | None = None) -> float | None:
        return next(self.runs(moment), None)

    def ending(self, moment: float) -> "Recurrence":
        """With its last run at or before `moment`."""
        bounded = replace(self, last=moment)
        period = self.interval * {"day": 2, "week": 8}.get(self.unit, 400) * 86400
        return replace(self, last=max(bounded.runs(moment - period), default=moment))

    def in_words(self) -> str:
        times = [
            _clock(at) if at < 1440 else tr("{time} the night after", time=_clock(at % 1440))
            for at in self.minutes
        ]
        at = all_of(times)
        if len(times) > MOST_TIMES_LISTED:
            at = tr("{first}, {second} and so on to {last}", first=times[0], second=times[1], last=times[-1])
        every = tr(EVERY.get((self.unit, self.interval), "")) or tr(
            "every {span}", span=amount_in_words(self.interval, self.unit)
        )
        if days := self._days_in_words():
            words = tr("at {times} on {days} {every}", times=at, days=days, every=every)
        else:
            words = tr("at {times} {every}", times=at, every=every)
        return with_end(f"{words} ({zone_in_words(self.zone)})", self.last, self.zone)

    def _days_in_words(self) -> str:
        days = all_of(map(weekday_name, self.weekdays))
        if self.weekdays == (0, 1, 2, 3, 4):
            days = tr("weekday") if self.nth else tr("weekdays")
        if self.nth:
            days = tr(POSITIONS[self.nth], days=days)
        elif self.monthdays:
            days = all_of(
                tr("the last day") if day == -1 else tr("day {day}", day=day) for day in self.monthdays
            )
        return tr("{days} of {month}", days=days, month=month_name(self.month)) if self.month else days

    def runs(self, after: float) -> Iterator[float]:
        """As in cron, a skipped time comes right after the jump, and a repeated one comes once."""
        zone = find_zone(self.zone)
        since = datetime.fromtimestamp(after, zone).date() - timedelta(2)
        for day in self._days(since):
            for minute in self.minutes:
                reading = datetime.combine(day, time(), zone) + timedelta(minutes=minute)
                while reading.timestamp() > reading.replace(fold=1).timestamp():
                    reading += timedelta(minutes=1)
                if self.last is not None and reading.timestamp() > self.last:
                    return
                if reading.timestamp() > after:
                    yield (after := reading.timestamp())

    def _days(self, since: date) -> Iterator[date]:
        from dateutil import rrule

        start = datetime.combine(self.start, time())
        frequency = getattr(rrule, FREQUENCIES[self.unit])
        rules = rrule.rruleset()
        for day in self.monthdays or (0,):
            rules.rrule(
                rrule.rrule(
                    frequency,
                    start,
                    self.interval,
                    wkst=0,
                    bymonth=self.month or None,
                    bymonthday=range(28, day + 1) if day > 28 else day or None,
                    byweekday=self.weekdays or None,
                    bysetpos=-1 if day > 28 else self.nth or None,
                )
            )
        return (moment.date() for moment in rules if moment.date() >= since)


def _clock(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"


def with_end(words: str, last: float | None, zone: str) -> str:
    return (
        words
        if last is None
        else tr("{schedule}, last on {time}", schedule=words, time=moment_in_words(last, zone))
    )
