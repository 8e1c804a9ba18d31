"""Properties of the grammar: what is said in any language is read back, and never half of it."""

import subprocess
import sys
from contextlib import suppress
from datetime import datetime, time, timedelta
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler import phrases, schedules
from scheduler.grammar.tables import LANGUAGES, load
from scheduler.zones import ScheduleError, find_zone
from tests.scheduler.wording import WORDINGS

ZONE = find_zone("Europe/Berlin")
FULL_WIDTH = str.maketrans("0123456789:", "０１２３４５６７８９：")
seeded = settings(max_examples=60, derandomize=True, deadline=None)
in_each_language = pytest.mark.parametrize("language", LANGUAGES)
moments = st.integers(1_790_000_000, 1_920_000_000)


def runs(schedule, moment, most=5):
    found = []
    while len(found) < most and (moment := schedule.after(moment)):
        found.append(moment)
    return found


@st.composite
def clocks(draw, wording):
    hour, minute = draw(st.integers(3, 23)), draw(st.integers(0, 59))  # Berlin's clocks change before three
    forms = [(form, hour) for form in wording.clocks if hour not in (10, 11)]
    forms += [(wording.morning, hour)] * (hour < 12) + [(wording.evening, hour - 12)] * (17 <= hour <= 21)
    form, said = draw(st.sampled_from(forms))
    return form.format(h=said, m=minute), time(hour, minute)


@st.composite
def days(draw, wording, today):
    """Words, which days they fit, and how many of those count: every `step`th, `most` times."""
    weekday, other = draw(st.lists(st.integers(0, 6), min_size=2, max_size=2, unique=True))
    number, month, length = draw(st.integers(4, 20)), draw(st.integers(1, 12)), draw(st.integers(2, 4))
    name, both = wording.name(weekday), wording.both.join(map(wording.name, (weekday, other)))
    date = wording.date.format(day=number, month=wording.months.split()[month - 1])
    choices = [
        (wording.tomorrow, lambda day: day > today, 1, 1),
        (wording.weekday.format(name), lambda day: day.weekday() == weekday, 1, 1),
        (date, lambda day: (day.month, day.day) == (month, number), 1, 1),
        (wording.daily, lambda day: True, 1, 5),
        (f"{wording.for_days.format(length)} {wording.daily}", lambda day: True, 1, length),
        (wording.weekly.format(both), lambda day: day.weekday() in (weekday, other), 1, 5),
        (wording.every_other.format(name), lambda day: day.weekday() == weekday, 2, 5),
        (wording.monthly.format(number), lambda day: day.day == number, 1, 5),
        (wording.last_day, lambda day: (day + timedelta(1)).day == 1, 1, 5),
    ]
    return choices[draw(st.integers(0, len(choices) - 1))]


@in_each_language
@seeded
@given(now=moments, data=st.data())
def test_a_day_and_a_time_are_read_back_wherever_they_stand(language, now, data):
    wording, today = WORDINGS[language], datetime.fromtimestamp(now, ZONE).date()
    (clock, at), (day, fits, step, most) = data.draw(clocks(wording)), data.draw(days(wording, today))
    text = data.draw(st.sampled_from(wording.texts))
    clock = clock.translate(FULL_WIDTH) if data.draw(st.booleans()) else clock
    found = phrases.find(wording.gap.join(data.draw(st.permutations([day, clock, text]))), ZONE.key, now)

    calendar = filter(fits, (today + timedelta(ahead) for ahead in range(800)))
    coming = (run for day in calendar if (run := datetime.combine(day, at, ZONE).timestamp()) > now)
    assert (runs(found.schedule, now), found.rest) == (list(islice(coming, 0, most * step, step)), text)
    assert phrases.parse(found.phrase, ZONE.key, now) == found.schedule


@in_each_language
@seeded
@given(now=moments, minutes=st.integers(2, 5000), first=st.booleans())
def test_a_wait_is_read_back_and_needs_no_zone(language, now, minutes, first):
    wording = WORDINGS[language]
    parts = [wording.wait.format(minutes), wording.texts[0]]
    found = phrases.find(wording.gap.join(parts if first else parts[::-1]), "", now)
    assert (found.schedule.at, found.rest) == (now + minutes * 60, wording.texts[0])


@in_each_language
@seeded
@given(now=moments, data=st.data())
def test_a_day_that_is_misspelt_or_in_another_language_is_never_dropped(language, now, data):
    wording = WORDINGS[language]
    (clock, at), weekday = data.draw(clocks(wording)), data.draw(st.integers(0, 6))
    name = data.draw(st.sampled_from(list(WORDINGS.values()))).name(weekday)
    if len(name) > 5 and name == wording.name(weekday) and "-" not in name:
        slip = data.draw(st.integers(1, len(name) - 1))
        name = name[:slip] + data.draw(st.sampled_from(["", name[slip] * 2])) + name[slip + 1 :]
    sentence = " ".join(data.draw(st.permutations([name, clock, wording.texts[0]])))
    with suppress(phrases.UnclearTime, phrases.NotASchedule):
        run = datetime.fromtimestamp(phrases.find(sentence, ZONE.key, now).schedule.after(now), ZONE)
        assert (run.weekday(), run.time()) == (weekday, at)


@pytest.mark.slow
@in_each_language
@settings(seeded, max_examples=150)
@given(now=moments, data=st.data())
def test_any_mixture_of_time_words_is_a_schedule_that_can_be_stored_and_moved_or_is_refused(
    language, now, data
):
    by_symbol = {
        symbol: " ".join(atoms) for atoms, labels in load(language).words.items() for symbol, _ in labels
    }
    digits = [
        "0",
        "1",
        "2",
        "5",
        "12",
        "24",
        "31",
        "2030",
        "9:00",
        "25:61",
        "3/4",
        "29.2.",
        "1.5",
        "-",
        ",",
        "9" * 12,
    ]
    words = st.sampled_from(sorted(by_symbol.values())) | st.sampled_from(digits)
    first, second = (" ".join(data.draw(st.lists(words, min_size=1, max_size=6))) for _ in range(2))
    with suppress(ScheduleError):
        schedule = phrases.find(first, ZONE.key, now).schedule
        for _ in range(2):
            assert schedule.after(now) > now and schedule.in_words()
            assert runs(schedules.stored(str(schedule), schedule.zone), now) == runs(schedule, now)
            schedule = phrases.moved(schedule, second, ZONE.key, now).schedule


def test_starting_loads_no_rules_and_no_library_for_times():
    check = """
import sys, bot.app
from scheduler import phrases
phrases.parse("every 1h", "Europe/Berlin", 0)
print({"babel", "dateutil", "scheduler.grammar.rules"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
