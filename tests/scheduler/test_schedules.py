import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler import phrases, schedules
from scheduler.zones import ScheduleError, ZoneNeeded, find_zone, iso
from tests.scheduler import vixie

BERLIN = "Europe/Berlin"


def at(text):
    return datetime.fromisoformat(text).timestamp()


NOW = at("2026-10-23T09:00:00+02:00")  # a Friday; Berlin's clocks go back on Sunday


@pytest.mark.parametrize(
    ("text", "stored", "first"),
    [
        ("0 9 * * 1-5", "0 9 * * 1-5", "10-26T09:00:00+01"),
        ("0 0 * * 0", "0 0 * * 0", "10-25T00:00:00+02"),
        ("0 0 * * 7", "0 0 * * 7", "10-25T00:00:00+02"),
        ("30 7 * * 4", "30 7 * * 4", "10-29T07:30:00+01"),
        ("0 9 13 * FRI", "0 9 13 * fri", "10-30T09:00:00+01"),
        ("0 9 * * sat-sun", "0 9 * * sat-7", "10-24T09:00:00+02"),
        ("0 30 9 ? * mon", "30 9 * * mon", "10-26T09:30:00+01"),
        (" “0  9\t* * 1–5” ", "0 9 * * 1-5", "10-26T09:00:00+01"),
        ("@daily", "0 0 * * *", "10-24T00:00:00+02"),
        ("every 2h", "every 2h", "10-23T11:00:00+02"),
        ("Every 1 hour and 30 minutes", "every 90m", "10-23T10:30:00+02"),
        ("every hour", "every 1h", "10-23T10:00:00+02"),
        ("every weekday at 8", "0 8 * * 1-5", "10-26T08:00:00+01"),
        ("daily 18:00", "0 18 * * *", "10-23T18:00:00+02"),
        ("weekly mon 09:00", "0 9 * * 1", "10-26T09:00:00+01"),
        ("every tues and thurs at 6:30pm", "30 18 * * 2,4", "10-27T18:30:00+01"),
        ("at 12am on saturdays", "0 0 * * 6", "10-24T00:00:00+02"),
        ("monthly on the 1st at noon", "0 12 1 * *", "11-01T12:00:00+01"),
        ("every day", "0 9 * * *", "10-24T09:00:00+02"),
        ("every morning", "0 9 * * *", "10-24T09:00:00+02"),
        ("this evening", None, "10-23T18:00:00+02"),
        ("in five minutes", None, "10-23T09:05:00+02"),
        ("on 24 December 18:00", None, "12-24T18:00:00+01"),
        ("Dec 24th", None, "12-24T09:00:00+01"),
        ("next week", None, "10-30T09:00:00+01"),
        ("in 48h", None, "10-25T08:00:00+01"),
        ("in half an hour", None, "10-23T09:30:00+02"),
        ("1h30m", None, "10-23T10:30:00+02"),
        ("8:30", None, "10-24T08:30:00+02"),
        ("tonight at 8", None, "10-23T20:00:00+02"),
        ("tomorrow", None, "10-24T09:00:00+02"),
        ("5pm tomorrow", None, "10-24T17:00:00+02"),
        ("on friday at 8", None, "10-30T08:00:00+01"),
        ("2026-12-24 18:00", None, "12-24T18:00:00+01"),
        ("2026-12-24 at 6pm", None, "12-24T18:00:00+01"),
        ("2026-12-24T18:00:00Z", None, "12-24T19:00:00+01"),
    ],
)
def test_a_schedule_is_read_as_people_write_it(text, stored, first):
    schedule = phrases.parse(text, BERLIN, NOW)
    assert iso(schedule.after(NOW), BERLIN) == f"2026-{first}:00"
    assert str(schedule) == (stored or f"2026-{first}:00")
    assert schedules.stored(str(schedule), BERLIN) == schedule


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "not a schedule"),
        ("whenever", "not a schedule"),
        ("17", "not a schedule"),
        ("0 9 * *", "not a schedule"),
        ("61 9 * * *", "bad minute"),
        ("0 9 30 2 *", "never comes"),
        ("0 9 */31 2 1#5", "never comes"),
        ("* * * * * *", "once a minute"),
        ("every 5s", "once a minute"),
        ("every 0m", "once a minute"),
        ("2020-01-01T09:00", "has passed"),
        ("today 8:00", "has passed"),
        ("2027-02-30T09:00", "not a time"),
        ("9999-01-01", "next 50"),
        ("in 99999999999 weeks", "50 years"),
        ("at 5", "Morning or afternoon"),
        ("31 april", "not a date"),
        ("daily 25:00", "not a time of day"),
        ("1 " * 5000, "at most 400"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_schedule_is_refused_with_the_reason_and_an_example(text, reason):
    with pytest.raises(ScheduleError, match=reason) as refusal:
        phrases.parse(text, BERLIN, NOW)
    assert " like " in str(refusal.value) or " as in " in str(refusal.value)


def test_a_zone_is_needed_only_for_a_time_of_day():
    for text in ("in 5m", "every 2h", "*/5 * * * *", "2026-12-24T18:00+01:00"):
        assert phrases.parse(text, "", NOW).after(NOW) > NOW
    for text in ("0 9 * * *", "tomorrow 9:00", "2026-12-24T18:00"):
        with pytest.raises(ZoneNeeded):
            phrases.parse(text, "", NOW)


def test_a_zone_is_found_by_its_city_and_a_wrong_one_suggests_the_nearest():
    assert [find_zone(name).key for name in ("europe/berlin", "New York", "utc")] == [
        BERLIN,
        "America/New_York",
        "UTC",
    ]
    with pytest.raises(ScheduleError, match="Did you mean Europe/Berlin"):
        find_zone("Europe/Berln")
    for name in ("../../etc/passwd", "Europe/", "", "GMT+20", "a/\0"):
        with pytest.raises(ScheduleError, match="no time zone"):
            find_zone(name)


@pytest.mark.parametrize(
    ("text", "words", "rest"),
    [
        ("me in 20m to call Ben", "once, on Fri 23 Oct 2026, 09:20 CEST", "call Ben"),
        (
            "tomorrow 9:00 buy 2 eggs\nand milk",
            "once, on Sat 24 Oct 2026, 09:00 CEST",
            "buy 2 eggs\nand milk",
        ),
        ("tomorrow 2 eggs", "once, on Sat 24 Oct 2026, 09:00 CEST", "2 eggs"),
        ("me to call Ben at 5pm", "once, on Fri 23 Oct 2026, 17:00 CEST", "call Ben"),
        ("0 8 * * 1-5 stand-up", "at 08:00 on Monday through Friday (Europe/Berlin)", "stand-up"),
        ("0 8 * * 1 2 pills", "at 08:00 on Monday (Europe/Berlin)", "2 pills"),
        ("every 2h: drink", "every 2 hours", "drink"),
    ],
)
def test_a_reminder_is_parted_into_its_time_and_its_text(text, words, rest):
    found = phrases.find(text, BERLIN, NOW)
    assert (found.schedule.in_words(), found.rest) == (words, rest)


WORDS = "every in at on daily weekly monthly mon sundays tonight 0 7 31 99 9:00 5pm 2h 1.5 days * */5 1-5 l"


@pytest.mark.slow
@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from([*WORDS.split(), "2027-01-31", "feb", "evening", "this"]) | st.text(max_size=3),
        max_size=6,
    )
)
def test_any_text_gives_a_future_run_or_a_clear_refusal(words):
    with suppress(ScheduleError):
        schedule = phrases.parse(" ".join(words), BERLIN, NOW)
        assert schedule.after(NOW) > NOW and schedule.in_words()
    with suppress(ScheduleError):
        found = phrases.find(" ".join(words), BERLIN, NOW)
        assert phrases.parse(found.phrase, BERLIN, NOW).after(NOW) == found.schedule.after(NOW) > NOW


CHANGES = [
    (BERLIN, "2026-03-29T01:00Z"),
    (BERLIN, "2026-10-25T01:00Z"),
    ("America/Santiago", "2026-09-06T04:00Z"),
    ("America/Santiago", "2026-04-05T03:00Z"),
    ("Australia/Lord_Howe", "2026-10-03T15:30Z"),
    ("Australia/Lord_Howe", "2026-04-04T15:00Z"),
    ("Antarctica/Troll", "2026-10-25T01:00Z"),
]


@settings(max_examples=200)
@given(
    st.sampled_from(CHANGES),
    st.sampled_from(["*", "*/20", "0", "30", "15,45", "59"]),
    st.sampled_from(["*", "*/2", "0", "1", "2", "3", "23", "1-3"]),
    st.integers(-3 * 3600, 3 * 3600),
)
def test_the_next_run_from_any_moment_near_a_clock_change_is_vixie_crons(change, minute, hour, offset):
    (zone, when), line = change, f"{minute} {hour} * * *"
    moment = at(when) + offset
    assert (
        schedules.Cron(line, zone).after(moment)
        == vixie.runs([line], zone, moment, moment + 49 * 3600)[line][0]
    )


@pytest.mark.parametrize(
    ("names", "zone"),
    [
        ("Beijing,北京,北京时间,Пекин,Pékin,上海,China", "Asia/Shanghai"),
        ("UTC+8,gmt +08:00,ＵＴＣ＋８,+0800", "Etc/GMT-8"),
        ("UTC-3,GMT−3", "Etc/GMT+3"),
        ("UTC+5:30,India,Kalkutta", "Asia/Kolkata"),
        ("Москва,Moskau,Moscú,Moscou,莫斯科,モスクワ", "Europe/Moscow"),
        ("東京,东京,Tokio,Tóquio,日本", "Asia/Tokyo"),
        ("Nueva York,纽约,Нью-Йорк,ニューヨーク", "America/New_York"),
        ("São Paulo,sao paulo", "America/Sao_Paulo"),
    ],
)
def test_a_zone_is_found_by_its_place_in_any_language_or_by_its_offset(names, zone):
    assert {find_zone(name).utcoffset(datetime.fromisoformat("2027-07-01")) for name in names.split(",")} == {
        find_zone(zone).utcoffset(datetime.fromisoformat("2027-07-01"))
    }
    assert find_zone(names.split(",")[0]).key == zone


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("every other tuesday 19:00", "at 19:00 on Tuesday every other week (Europe/Berlin)"),
        ("the last day of the month", "at 09:00 on the last day every month (Europe/Berlin)"),
        ("second tuesday of the month", "at 09:00 on the second Tuesday every month (Europe/Berlin)"),
        ("daily 8:00 for 2 days", "at 08:00 every day (Europe/Berlin), last on Sun 25 Oct 2026, 08:00 CET"),
        ("every 2h 3 times", "every 2 hours, last on Fri 23 Oct 2026, 15:00 CEST"),
        ("daily 8:00 UTC+8", "at 08:00 every day (UTC+8)"),
    ],
)
def test_a_repeat_is_shown_with_all_that_was_said(text, words):
    assert phrases.parse(text, BERLIN, NOW).in_words() == words


@pytest.mark.parametrize("change", CHANGES)
def test_a_recurrence_meets_a_clock_change_as_cron_does(change):
    zone, moment = change[0], at(change[1]) - 30 * 3600
    for hour in (0, 1, 2, 23):
        cron = schedules.Cron(f"30 {hour} * * *", zone)
        rule = schedules.stored(f"FREQ=DAILY;INTERVAL=1 at {hour:02}:30 from 2026-01-01", zone)
        for start in range(int(moment), int(moment) + 60 * 3600, 3 * 3600):
            assert rule.after(start) == cron.after(start)


def test_every_schedule_in_the_manual_is_read():
    manual = (Path(__file__).parents[2] / "docs/scheduling.md").read_text("utf-8")
    examples = re.findall("`([^`]+)`", manual.partition("| Runs | Write |")[2].partition("In a sentence")[0])
    assert len(examples) > 30
    assert all(phrases.parse(example, BERLIN, NOW).after(NOW) > NOW for example in examples)
