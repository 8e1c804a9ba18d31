"""Calendar repeats that a crontab line cannot say: every other week, the second Tuesday, a start, an end."""

import re
from calendar import day_name, month_name
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta

from msgspec import Struct
from msgspec.structs import replace

from scheduler.zones import find_zone, iso, moment_in_words, zone_in_words

FREQUENCIES = {"day": "DAILY", "week": "WEEKLY", "month": "MONTHLY", "year": "YEARLY"}
WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
POSITIONS = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", -1: "last"}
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
        times = [_clock(minute % 1440) + " the night after" * (minute >= 1440) for minute in self.minutes]
        at = _listed(times) if len(times) < 7 else f"{times[0]}, {times[1]} and so on to {times[-1]}"
        every = {1: self.unit, 2: f"other {self.unit}"}.get(self.interval, f"{self.interval} {self.unit}s")
        days = (
            "weekday" if self.weekdays == (0, 1, 2, 3, 4) else _listed([day_name[d] for d in self.weekdays])
        )
        if self.nth:
            days = f"the {POSITIONS[self.nth]} {days}"
        elif self.monthdays:
            days = _listed(["the last day" if day == -1 else f"day {day}" for day in self.monthdays])
        elif days == "weekday":
            days = "weekdays"
        days += f" of {month_name[self.month]}" if self.month else ""
        until = "" if self.last is None else f", last on {moment_in_words(self.last, self.zone)}"
        return f"at {at}{days and f' on {days}'} every {every} ({zone_in_words(self.zone)}){until}"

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


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
