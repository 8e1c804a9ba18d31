"""Turns what was said into a schedule, by the calendar. What it leaves open becomes a question."""

from msgspec.structs import replace

from i18n import tr
from scheduler.grammar.dates import once
from scheduler.grammar.questions import EXAMPLES, HOW_OFTEN, WHICH_DAY, WHICH_END, WHICH_TIME, UnclearTime
from scheduler.grammar.repeats import repeating
from scheduler.grammar.when import When
from scheduler.schedules import LONGEST_WAIT, Once, Schedule
from scheduler.zones import ScheduleError, find_zone

MOST_RUNS = 1000


def schedule_of(when: When, zone: str, now: float) -> Schedule:
    if when.doubt:
        raise UnclearTime(when.doubt)
    for limit in filter(None, (when.start, when.end)):
        if limit.doubt:
            raise UnclearTime(limit.doubt)
    if when.lacks and not when.aspects & {when.lacks, "repeat" if when.lacks == "day" else when.lacks}:
        raise UnclearTime(
            {"day": WHICH_DAY, "clock": WHICH_TIME, "repeat": HOW_OFTEN, "end": WHICH_END}[when.lacks]
        )
    if when.shift:
        if when.shift.roughly < 0 or when.aspects != {"day"} or len(when.said.keys() - {"hint", "lacks"}) > 1:
            raise UnclearTime(tr("When exactly? Write it like 'friday 17:00'."))
        when = When(delay=when.shift)
    for length in filter(None, (when.delay, when.every, when.length, (when.start or when).delay)):
        if length.roughly > LONGEST_WAIT:
            raise ScheduleError(tr("That is more than 50 years away. {examples}", examples=tr(EXAMPLES)))
    if when.count > MOST_RUNS:
        raise ScheduleError(
            tr(
                "At most {most_runs:,} times can be counted. Name an end, like 'daily until 3 May'.",
                most_runs=MOST_RUNS,
            )
        )
    there = find_zone(when.zone).key if when.zone else zone
    if when.repeats:
        return repeating(when, there, now)
    schedule = once(when, there, now)
    return replace(schedule, zone=zone or there or "UTC") if isinstance(schedule, Once) else schedule
