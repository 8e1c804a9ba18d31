"""How words make up the pieces of a time. A rule applies to the languages whose tables have its symbols.

A `piece` is part of a time wherever it stands. A `maybe` is one only in the right company, as "1/2" or
"morning" is. `plain` words hide what would look like one.
"""

from msgspec.structs import replace

from i18n import tr_noop
from scheduler.grammar.chart import Grammar
from scheduler.grammar.questions import WHICH_DAY, WHICH_TIME
from scheduler.grammar.when import DAY, ONE_DAY, SECONDS, Clock, Span, When, span

GRAMMAR = Grammar()
rule = GRAMMAR.rule
MONTHLY, YEARLY = Span("month", months=1), Span("year", months=12)
Days = tuple[int, ...]


def _added(large: Span, small: Span) -> Span | None:
    if large.unit == small.unit or large.roughly <= small.roughly:
        return None
    return Span(small.unit, large.seconds + small.seconds, large.months + small.months, True)


def _and_a_half(whole: Span) -> Span | None:
    if whole.unit == "year":
        return replace(whole, months=whole.months + 6)
    return replace(whole, seconds=whole.seconds + SECONDS.get(whole.unit, 30 * DAY) // 2)


def _hour(number: int) -> Clock | None:
    return Clock(number) if number <= 24 else None


def _past(clock: Clock, minutes: int) -> Clock | None:
    return None if clock.minute else replace(clock, minute=minutes)


def _short_of(clock: Clock, minutes: int) -> Clock | None:
    if clock.minute or not minutes or not clock.hour:
        return None
    return replace(clock, hour=clock.hour - 1 or 12, minute=60 - minutes)


def _in_part(clock: Clock, part: str) -> Clock | None:
    return None if clock.part else replace(clock, part=part)


def _range(first: int, last: int) -> Days:
    return tuple((first + step) % 7 for step in range((last - first) % 7 + 1))


def _more(days: Days, day: int) -> Days | None:
    return None if day in days else (*days, day)


def _skipping(gap: Span) -> When:
    """In Chinese and Japanese, leaving a gap of one day is every second day; of two, people disagree."""
    if gap.is_short:
        return When(every=gap)
    if gap == span(1, gap.unit):
        return When(every=span(2, gap.unit))
    return When(doubt=tr_noop("How many days apart? Write it like 'every 3 days'."), lacks="repeat")


def _dated(day: int, month: int, year: int | None = None) -> When:
    return When(monthdays=(day,), month=month, year=year or 0)


def _dashed(hour: str, minute: str) -> Clock | None:
    """19-30 is a time, and 10-11 may be two."""
    return Clock(int(hour), int(minute), "written") if minute == "00" or 24 < int(minute) < 60 else None


def _run_together(digits: str) -> Clock | None:
    hour, minute = divmod(int(digits), 100)
    return Clock(hour, minute, "written") if len(digits) in (3, 4) and hour < 24 and minute < 60 else None


# Numbers and spans
rule("number", "{digits}", int)
rule("number", "{numeral|tens}")
rule("amount", "{number|decimal}")
rule("span", "{amount} {unit}", span)
rule("span", "half a? {unit}", lambda unit: span(0.5, unit))
rule("span", "{number} and? a? half {unit}", lambda number, unit: span(number + 0.5, unit))
rule("span", "{span|one_unit} and? {span}", _added)
rule("span", "{span|one_unit} and? a? half", _and_a_half)
rule("one_unit", "a {unit}", lambda unit: span(1, unit))
rule("duration", "a? {span}")
rule("duration", "{one_unit}")
rule("duration", "{number} unit.hour {minutes}", lambda h, m: Span("minute", h * 3600 + m * 60, 0, True))
rule("piece", "in {duration} afterwards?", lambda delay: When(delay=delay))
rule("piece", "in_one {unit}", lambda unit: When(delay=span(1, unit)))
rule("piece", "{duration} afterwards", lambda delay: When(delay=delay))
rule("piece", "later_by {duration}", lambda shift: When(shift=shift))
rule("piece", "by? {duration} later", lambda shift: When(shift=shift))
rule("backwards", "{duration}", lambda by: replace(by, seconds=-by.seconds, months=-by.months))
rule("piece", "earlier_by {backwards}", lambda shift: When(shift=shift))
rule("piece", "by? {backwards} earlier", lambda shift: When(shift=shift))
rule("vague", "duration relative_to")
rule("vague", "in number group")
rule("vague", "weekday unit.week")
rule("vague", "in? several unit afterwards?")

# Times of day. An `hour` needs "at" or a part of the day to be one, and a `clock` does not.
rule("hour", "{number}", _hour)
rule("hour", "{digits}", lambda n: Clock(int(n), form="exact") if len(n) == 2 and n[0] == "0" else None)
rule("hour", "{dotted}")
rule("hour", "{numeral} {numeral|tens}", lambda h, m: Clock(h, m) if h <= 24 and m >= 10 else None)
rule("minutes", "{digits}", lambda digits: int(digits) if len(digits) == 2 and digits < "60" else None)
rule("minutes", "{numeral|tens}", lambda number: number if number >= 10 or number == 5 else None)
rule("minutes", "zero? {number} unit.minute", lambda number: number if number < 60 else None)
rule("minutes", "a? {quarters}")
rule("minutes", "half", lambda: 30)
rule("spelled_minutes", "{numeral|tens|quarters}", lambda n: n if n in (5, 10, 15, 20, 25) else None)
rule("spelled_minutes", "a {quarters}")
rule("spelled_minutes", "{number} unit.minute", lambda number: number if number < 60 else None)
rule("hour", "{hour|hours_clock} plus {minutes}", _past)
rule("hour", "{hour|hours_clock} minus {minutes}", _short_of)
rule("clock", "{hour} oclock")
rule("clock", "{hour} oclock|hours {minutes}", _past)
rule("clock", "{named_clock}")
rule("clock", "{named_clock} plus {minutes}", _past)
rule("clock", "{named_clock} minus {minutes}", _short_of)
rule("clock", "{hour} oclock minus {minutes}", _short_of)
rule("clock", "{minutes|number} past {hour|clock}", lambda m, clock: _past(clock, m) if m < 60 else None)
rule("clock", "{spelled_minutes} to_hour {hour|clock}", lambda minutes, clock: _short_of(clock, minutes))
rule("clock", "{number} short_of {hour|clock}", lambda m, clock: _short_of(clock, m) if m < 30 else None)
rule("clock", "lacking {minutes} {hour|clock}", lambda minutes, clock: _short_of(clock, minutes))
rule("clock", "half_to {numeral|ordinal|number}", lambda n: _short_of(Clock(n), 30) if n <= 12 else None)
rule("clock", "half_past {numeral|number}", lambda number: Clock(number, 30) if number <= 12 else None)
rule("hours_clock", "{hour} hours")
rule("time", "{clock} oclock|hours?")
rule("time", "at|at_unit|at_article {clock|hours_clock} oclock|hours?")
rule("time", "at {hour}")
rule("time", "at_unit {hour}", lambda clock: clock if clock.minute else None)
rule("time", "at_dashed {digits} dash {digits}", _dashed)
rule("time", "{time|hour|hours_clock} {meridiem|part|part_after}", _in_part)
rule("time", "at_article {hour} {part|part_after}", _in_part)
rule("time", "{digits} {minutes} {meridiem}", lambda hour, m, part: Clock(int(hour), m, "written", part))
rule("time", "at {digits} {minutes} {meridiem}", lambda hour, m, part: Clock(int(hour), m, "written", part))
rule("time", "{part|part_before} glue|comma? {time|hours_clock}", lambda part, clock: _in_part(clock, part))
rule("run_together", "{digits}", _run_together)
rule("time", "at? {run_together} {meridiem}", _in_part)
rule("vague", "at run_together")
rule("times", "{time} roughly?", lambda clock: (clock,))
rule("times", "{times} comma|and {time|hours_clock}", lambda clocks, clock: (*clocks, clock))
rule("times", "{times} comma and {time}", lambda clocks, clock: (*clocks, clock))
rule("times", "{times} and {hour}", lambda c, last: None if c[-1].part or last.hour < 3 else (*c, last))
rule("piece", "{times}", lambda clocks: When(clocks=clocks))
rule("piece", "times or times", lambda: When(doubt=WHICH_TIME, lacks="clock"))
rule("maybe", "{dotted|hours_clock}", lambda clock: When(clocks=(clock,)))
rule("maybe", "at_article {hour}", lambda clock: When(clocks=(clock,)))
rule("window", "from|between {time|hour|hours_clock} to_end|and {time|hour|hours_clock}", lambda *ends: ends)
rule("window", "{time|hour|hours_clock} to_end|onward {time|hours_clock}", lambda *ends: ends)
rule("piece", "{window} up_to?", lambda window: When(window=window))
rule("piece", "{part}", lambda part: When(part=part))
rule("maybe", "{part_noun|part_before}", lambda part: When(part=part))
rule("piece", "this {part_noun}", lambda part: When(days_ahead=0, part=part))
rule("piece", "{zone}", lambda zone: When(zone=zone))

# Days of the week. A `short` name is also an ordinary word, and a `listed` one only follows another day.
rule("weekdays", "{weekday} dot?", lambda day: (day,))
rule("shorts", "{short} dot?", lambda day: (day,))
rule("weekdays", "{weekdays|shorts} comma|and on? {weekday|short|listed} dot?", _more)
rule("weekdays", "{weekdays|shorts} comma and {weekday|short}", _more)
rule("weekdays", "{weekdays|shorts} {weekday}", _more)
rule("weekdays", "{weekdays} {listed}", lambda days, day: (*days, day) if day > days[-1] else None)
rule("shorts", "{shorts} {short}", _more)
rule("day_range", "from? {weekday|short} dot? to_end|onward {weekday|short|listed} up_to?", _range)
rule("habits", "{habitual}", lambda day: (day,))
rule("habits", "{habits} comma|and on|habit? {habitual|weekday}", _more)
rule("habits", "{habits} comma and {habitual}", _more)
rule("habits", "{habitual} to_end {habitual}", _range)
rule("day", "{weekdays}", lambda days: When(weekdays=days))
rule("day", "on|this {weekdays|shorts}", lambda days: When(weekdays=days))
rule("day", "on? next {weekdays|shorts}", lambda days: When(weekdays=days, pick="next"))
rule("day", "on? {weekdays} next_after", lambda days: When(weekdays=days, pick="next"))
rule("day", "{of_week} {weekdays}", lambda week, days: replace(week, weekdays=days))
rule("piece", "open {weekday|short} close", lambda day: When(weekdays=(day,)))
rule("piece", "{day} {part_noun}", lambda day, part: replace(day, part=part) if day.weekdays else None)
rule("piece", "{shorts} {part_noun}", lambda days, part: When(weekdays=days, part=part))
rule("piece", "every|on? {day_range}", lambda days: When(weekdays=days, habit=True, pick="range"))
rule("piece", "every|habit|on? {habits}", lambda days: When(weekdays=days, habit=True))
rule("piece", "every|habit {weekdays|shorts|group}", lambda days: When(weekdays=days, habit=True))
rule("piece", "every {weekdays} {part_noun}", lambda days, part: When(weekdays=days, habit=True, part=part))
rule("maybe", "{shorts}", lambda days: When(weekdays=days))

# Dates. A `monthday` is marked as one, and a `day_number` needs its month.
rule("ordinal", "{digits} suffix", int)
rule("ordinal", "{digits} dash suffix", int)
rule("ordinal", "ordinal_prefix {number}")
rule("ordinal", "{tens} {ordinal}", lambda tens, ones: tens + ones if ones < 10 else None)
rule("day_number", "{number|ordinal}", lambda number: number if 0 < number <= 31 else None)
rule("day_number", "{digits} dot", lambda digits: int(digits) if 0 < int(digits) <= 31 else None)
rule("monthday", "{digits} suffix", lambda digits: int(digits) if 0 < int(digits) <= 31 else None)
rule("monthday", "on the {ordinal}", lambda number: number if 0 < number <= 31 else None)
rule("monthday", "the {digits} suffix", lambda digits: int(digits) if 0 < int(digits) <= 31 else None)
rule("monthday", "day_word {day_number}")
rule("monthday", "{day_number} day_mark")
rule("monthday", "the? last unit.day", lambda: -1)
rule("monthdays", "on? {monthday}", lambda day: (day,))
rule("monthdays", "{monthdays} comma|and {monthday|day_number}", _more)
rule("monthdays", "{day_number} comma|and {monthday}", lambda *days: days)
rule("month", "{number} month_mark", lambda number: number if 0 < number <= 12 else None)
rule(
    "year",
    "{digits} year_mark?",
    lambda digits: int(digits) if "2000" <= digits <= "2099" and len(digits) == 4 else None,
)
rule("date", "the? {day_number|monthday} of? {month} dot?", _dated)
rule("date", "{month} dot|the? {day_number|monthday}", lambda month, day: _dated(day, month))
rule("date", "{date} comma|of? {year}", lambda date, year: None if date.year else replace(date, year=year))
rule("date", "{year} {date}", lambda year, date: None if date.year else replace(date, year=year))
rule("day", "on|day_word? {date}")
rule("day", "on|day_word {fraction}")
rule("day", "on? {weekday|short} comma? {date|fraction}", lambda day, date: replace(date, weekdays=(day,)))
rule(
    "day",
    "on? {weekday} {day_number}",
    lambda day, n: When(weekdays=(day,), monthdays=(n,)) if n > 24 else None,
)
rule("day", "on? {weekday} comma? {monthday}", lambda day, n: When(weekdays=(day,), monthdays=(n,)))
rule("day", "{relative}")
rule("piece", "{day}")
rule("piece", "day or day", lambda: When(doubt=WHICH_DAY, lacks="day"))
rule("maybe", "{fraction}")
rule("maybe", "{monthdays}", lambda days: When(monthdays=days))
rule("piece", "in_month {month}", lambda month: When(month=month))
rule("plain", "on? the? ordinal|number|day_number|monthday thing")

# Repeats
rule("piece", "every {unit}", lambda unit: When(every=span(1, unit, counted=False)))
rule("piece", "every|every_so_many {span}", lambda every: When(every=every))
rule("piece", "every {number} unit.hour {minutes}", lambda h, m: When(every=span(h * 60 + m, "minute")))
rule("piece", "{span} apart", lambda every: When(every=every))
rule("piece", "skipping {span}", _skipping)
rule("piece", "{span} skipped", _skipping)
rule(
    "piece",
    "from {number} in {span}",
    lambda n, every: When(every=every) if every == span(n, every.unit) else None,
)
rule("piece", "every {ordinal} {unit}", lambda number, unit: When(every=span(number, unit, counted=False)))
rule("piece", "every other {unit}", lambda unit: When(every=span(2, unit, counted=False)))
rule("piece", "a? {unit} one_in_two", lambda unit: When(every=span(2, unit, counted=False)))
rule("fortnightly", "every other {weekdays|shorts|habits|group}")
rule("fortnightly", "a? {weekdays|group} one_in_two")
rule("piece", "{fortnightly}", lambda days: When(every=span(2, "week", counted=False), weekdays=days))
rule("piece", "every {part_noun}", lambda part: When(every=ONE_DAY, part=part))
rule("piece", "every {monthdays}", lambda days: When(every=MONTHLY, monthdays=days))
rule("piece", "every? {monthdays} of_month", lambda days: When(every=MONTHLY, monthdays=days))
rule("piece", "every|on? the? {day_number} of_month", lambda day: When(every=MONTHLY, monthdays=(day,)))
rule("monthly", "every unit.month")
rule("piece", "monthly|piece.monthly on {day_number}", lambda day: When(every=MONTHLY, monthdays=(day,)))
rule("piece", "every {date}", lambda date: replace(date, every=YEARLY))
rule("position", "{ordinal}", lambda number: number if number <= 5 else None)
rule("position", "{digits} dot", lambda digits: int(digits) if 0 < int(digits) <= 5 else None)
rule("position", "last", lambda: -1)
rule("nth", "every|on? the? {position} {weekday|short}", lambda nth, day: When(nth=nth, weekdays=(day,)))
rule("nth", "every|on? the? {position} {group.workdays}", lambda nth, days: When(nth=nth, weekdays=days))
rule("piece", "{nth}")
rule("piece", "{nth} of_month", lambda nth: replace(nth, every=MONTHLY))
rule("day", "{nth} of|in_month {month}", lambda nth, month: replace(nth, month=month))
rule("vague", "position and position weekday")
rule("count", "{number} occasions")
rule("piece", "in_all? {count}", lambda count: When(count=count))
rule("piece", "{count} per|a {unit}", lambda per, unit: When(per=per, every=span(1, unit, counted=False)))
rule(
    "piece",
    "{span} particle? {number} times_in_it",
    lambda every, per: When(per=per, every=replace(every, counted=False)),
)

# Where repeats start and end
rule("limit", "{day|fraction}")
rule("last_of_month", "end_of {month}", lambda month: _dated(-1, month))  # by itself, it is a vague time
rule("last_of_month", "{month} month_end", lambda month: _dated(-1, month))
rule("limit", "{last_of_month}")
rule("limit", "{last_of_month} {year}", lambda day, year: replace(day, year=year))
rule("limit", "end_of unit.month", lambda: When(monthdays=(-1,)))
rule("limit", "{monthdays}", lambda days: When(monthdays=days))
rule("limit", "{shorts}", lambda days: When(weekdays=days))
rule("limit", "{time|hours_clock}", lambda clock: When(clocks=(clock,)))
rule("piece", "starting the? {limit} onward?", lambda start: When(start=start))
rule("piece", "starting in {duration}", lambda delay: When(start=When(delay=delay)))
rule("piece", "from? {limit} onward", lambda start: When(start=start))
rule("piece", "until the? {limit} up_to?", lambda end: When(end=end))
rule("piece", "{limit} up_to", lambda end: When(end=end))
rule("piece", "from? {date|relative|fraction} to_end {day|fraction}", lambda a, b: When(start=a, end=b))
rule("piece", "from {day|fraction} to_end {date|fraction}", lambda start, end: When(start=start, end=end))
rule(
    "piece",
    "from? {day_number|monthday} to_end {date}",
    lambda day, end: When(start=replace(end, monthdays=(day,)), end=end),
)
rule("piece", "for {duration}", lambda length: When(length=length))
rule("piece", "{span} piece.daily", lambda span: None if span.is_short else When(every=ONE_DAY, length=span))
rule("piece", "{duration} long", lambda length: When(length=length))
rule("piece", "except on|habit? {weekdays|shorts|habits|group} excluded?", lambda days: When(excepted=days))
rule("piece", "{weekdays|group} excluded", lambda days: When(excepted=days))
rule("odd_limit", "until|starting the? vague|month|holiday")
rule("odd_limit", "except")
rule("vague", "on|at_holiday holiday")
