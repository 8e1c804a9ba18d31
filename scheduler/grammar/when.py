"""What was said about a time, before the calendar is consulted."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from i18n import tr

DAY = 86400
SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY}
MONTHS = {"month": 1, "year": 12}
WORKDAYS, WEEKEND = (0, 1, 2, 3, 4), (5, 6)


class Clock(Struct, frozen=True):
    hour: int  # 24 is the midnight that ends the day
    minute: int = 0
    form: Literal["spoken", "written", "exact"] = "spoken"  # "at 8", "8:00", "08:00"
    part: str = ""  # of the day

    @property
    def is_open(self) -> bool:
        """It could be before noon or after."""
        return self.form != "exact" and not self.part and 0 < self.hour < 12


class Span(Struct, frozen=True):
    unit: str  # the smallest that was named
    seconds: int = 0
    months: int = 0
    counted: bool = False  # "every 1 day" is elapsed time, and "every day" is not

    @property
    def is_short(self) -> bool:
        return self.unit in ("second", "minute", "hour") or bool(self.seconds % DAY)

    @property
    def roughly(self) -> int:
        return self.seconds + self.months * 30 * DAY


def span(amount: float, unit: str, counted: bool = True) -> Span | None:
    if unit in SECONDS:
        return Span(unit, round(amount * SECONDS[unit]), 0, counted)
    months = amount * MONTHS[unit]
    return None if months % 1 else Span(unit, 0, int(months), counted)


class When(Struct, frozen=True):
    clocks: tuple[Clock, ...] = ()
    part: str = ""  # of the day
    hint: str = ""  # the part of the day that the text suggests, as "dinner" does
    window: tuple[Clock, Clock] | None = None
    zone: str = ""

    delay: Span | None = None
    shift: Span | None = None  # from the time that it had: "an hour later"
    days_ahead: int | None = None
    weeks_ahead: int | None = None
    months_ahead: int | None = None
    years_ahead: int | None = None
    weekdays: tuple[int, ...] = ()  # Monday is 0
    pick: Literal["", "next", "first", "range"] = ""  # "next Friday", "this weekend", "Monday to Friday"
    nth: int = 0  # of those weekdays in a month; -1 is the last
    monthdays: tuple[int, ...] = ()  # -1 is the last
    month: int = 0
    year: int = 0

    every: Span | None = None
    habit: bool = False  # "on Mondays"
    per: int = 0  # "twice a day"
    excepted: tuple[int, ...] = ()
    start: "When | None" = None
    end: "When | None" = None
    length: Span | None = None
    count: int = 0

    doubt: str = ""  # a question that the person must answer first
    lacks: str = ""  # an aspect that they meant to name, and that therefore gets no default

    @property
    def said(self) -> dict[str, Any]:
        values = ((name, getattr(self, name)) for name in self.__struct_fields__)
        return {name: value for name, value in values if value != getattr(NOTHING, name)}

    @property
    def aspects(self) -> set[str]:
        said = self.said.keys()
        return {aspect for aspect, names in ASPECTS.items() if said & names}

    @property
    def repeats(self) -> bool:
        return bool(self.every or self.habit)

    @property
    def is_whole(self) -> bool:
        """It names both a day and a time of day, or needs neither."""
        if self.delay or (self.every and self.every.is_short):
            return True
        return bool(self.clocks or self.part) and bool(self.aspects & {"day", "repeat"})

    def without(self, *aspects: str) -> "When":
        return replace(self, **{name: getattr(NOTHING, name) for each in aspects for name in ASPECTS[each]})

    def joined(self, other: "When") -> "When | None":
        """`None` if the two contradict each other."""
        mine, theirs = self.said, other.said
        if self.every and other.every and ONE_DAY in (self.every, other.every):  # "every 2 hours every day"
            mine["every"] = theirs["every"] = min(self.every, other.every, key=lambda every: every.roughly)
            if max(self.every.roughly, other.every.roughly) > 7 * DAY:
                return None
        if any(mine[name] != theirs[name] for name in mine.keys() & theirs.keys() - {"doubt", "lacks"}):
            return None
        return When(**theirs | mine)

    def amended(self, new: "When") -> "When":
        """With the aspects that `new` names replaced."""
        aspects = new.aspects
        if new.delay and new.delay.is_short:
            return new
        if "clock" in aspects or (new.part and not any(clock.is_open for clock in self.clocks)):
            aspects |= {"clock", "part"}
            if new.clocks and not self.clocks:  # "tomorrow evening", and then "at 8"
                aspects.remove("part")
        if new.delay or new.days_ahead is not None or new.month or new.pick == "next":
            aspects.add("period")
        if new.weeks_ahead is not None and not self.weekdays:
            aspects.add("day")
        if new.every and new.every.is_short:
            aspects |= {"day", "clock", "part"}
        return replace(self.without(*aspects), **new.said)


NOTHING = When()
ONE_DAY = Span("day", DAY)
ASPECTS = {
    "clock": {"clocks", "window"},
    "part": {"part"},
    "zone": {"zone"},
    "day": {"delay", "shift", "days_ahead", "weekdays", "pick", "nth", "monthdays", "month", "year"},
    "period": {"weeks_ahead", "months_ahead", "years_ahead"},
    "repeat": {"every", "habit", "per"},
    "exception": {"excepted"},
    "start": {"start"},
    "end": {"end", "length", "count"},
}


def not_understood(words: str) -> str:
    return tr(
        "I am not sure what “{words}” means for the time. Write it like 'friday 17:00'.", words=words[:80]
    )
