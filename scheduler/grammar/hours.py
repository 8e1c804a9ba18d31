"""Times of day, as minutes from the start of the day."""

from datetime import datetime

from i18n import tr
from scheduler.grammar.questions import WHICH_HOURS, WHICH_TIME, UnclearTime
from scheduler.grammar.when import DAY, Clock, Span, When
from scheduler.zones import ScheduleError

EARLIEST_USUAL = 7  # "at 8" is in the morning, and "at 5" is a question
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


def minute_of(clock: Clock, part: str = "") -> int:
    """From the start of the day."""
    is_small_hours = clock.part == "am" and part in ("evening", "night")  # "tonight at 2am"
    if is_small_hours and clock.hour % 12 < 6:
        return (24 + clock.hour % 12) * 60 + clock.minute
    part = clock.part or part
    hours = [clock.hour]
    if part and not (clock.form == "exact" and not clock.part and clock.hour in (12, 24)):
        halves = [clock.hour % 12 + shift for shift in (0, 12, 24)] if 0 < clock.hour <= 12 else []
        hours = [hour for hour in halves or [clock.hour, clock.hour + 24] if hour in HOURS[part]]
    if clock.hour > 24 or clock.minute > 59:
        raise ScheduleError(
            tr(
                "{hour}:{minute:02} is not a time of day. Write one like 18:30.",
                hour=clock.hour,
                minute=clock.minute,
            )
        )
    if not hours:
        raise UnclearTime(WHICH_TIME)
    return hours[0] * 60 + clock.minute


def minutes_of(when: When, local: datetime | None = None) -> list[int]:
    """`local` is the present, if the day may be today."""
    if when.window or not (when.clocks or when.part in USUAL_HOUR):
        raise UnclearTime(WHICH_TIME)
    passed = local.hour * 60 + local.minute if local else -1
    return sorted({_settled(clock, when, passed) for clock in when.clocks}) or [USUAL_HOUR[when.part] * 60]


def _settled(clock: Clock, when: When, passed: int) -> int:
    minute = minute_of(clock, when.part)
    if not clock.is_open or when.part or when.hint == "morning":
        return minute
    is_spoken = clock.form == "spoken"
    is_early = clock.hour < EARLIEST_USUAL and not any(other.hour > 12 for other in when.clocks)
    only_later_is_left = minute <= passed < minute + 720 and (is_spoken or is_early)
    if only_later_is_left and when.days_ahead == 0:
        return minute + 720
    if only_later_is_left or is_early or when.hint or (is_spoken and any(c.part for c in when.clocks)):
        said = f"{clock.hour}:{clock.minute:02}".removesuffix(":00")
        question = tr("Morning or afternoon? Write it like {time}am or {time}pm.", time=said)
        raise UnclearTime(question)
    return minute


def through_window(when: When, every: Span) -> range:
    """For a repeat within the day."""
    if when.part or when.clocks or every.seconds % 60 or every.seconds > DAY or when.per > 1:
        raise UnclearTime(WHICH_HOURS)
    first, last = 0, 1439
    if when.window:
        opens, closes = when.window
        first, last = minute_of(opens), minute_of(closes)
        if opens.is_open and opens.form == "spoken" and opens.hour < EARLIEST_USUAL:
            raise UnclearTime(WHICH_HOURS)
        if last <= first:
            last += 720 if closes.is_open and last + 720 > first else 1440
    return range(first, min(last + 1, first + 1440), every.seconds // 60)
