from datetime import date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.features.calendars import ical, times
from bot.features.calendars.events import Change, Create, Edit, Expand, Times
from bot.features.calendars.free_time import gaps
from tests.servers.radicale import document

ZONE = "Europe/Berlin"
NOW = datetime(2030, 3, 6, 12, tzinfo=ZoneInfo(ZONE)).timestamp()  # a Wednesday
DAY = 86400
OUTLOOK_ZONE = (
    "BEGIN:VTIMEZONE|TZID:Customized Time Zone|BEGIN:STANDARD|DTSTART:16010101T000000|TZOFFSETFROM:{0}|"
    "TZOFFSETTO:{0}|END:STANDARD|END:VTIMEZONE|BEGIN:VEVENT"
)


def expand(content, days=60, user=""):
    content = content.encode() if isinstance(content, str) else content
    found = ical.expand(Expand([content], NOW, NOW + days * DAY, ZONE, user))
    assert not found.unreadable
    return sorted(found.events, key=lambda event: event.start)


def local(event):
    return f"{datetime.fromtimestamp(event.start, ZoneInfo(ZONE)):%d %H:%M}"


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("DTSTART:20300307T090000", "07 09:00"),
        ("DTSTART:20300307T090000Z", "07 10:00"),
        ("DTSTART;TZID=China Standard Time:20300307T090000", "07 02:00"),
        ('DTSTART;TZID="Asia/Tokyo":20300307T090000', "07 01:00"),
        ("DTSTART;VALUE=DATE:20300307", "07 00:00"),
        ("DTSTART;VALUE=DATE:19800307|RRULE:FREQ=YEARLY", "07 00:00"),
        ("DTSTART:20300101T090000|DTEND:20301231T090000", "01 09:00"),
        ("DTSTART:20300101T090000|DURATION:P200D", "01 09:00"),
    ],
)
def test_times_are_read_as_programs_write_them(start, expected):
    assert list(map(local, expand(document(f"SUMMARY:x|{start}")))) == [expected]


def test_one_persons_definition_of_a_zone_does_not_reach_anothers_feed():
    feed = document("UID:1|DTSTART;TZID=Customized Time Zone:20300307T090000")
    for offset, expected in (("+0800", "07 02:00"), ("-0500", "07 15:00")):
        defined = feed.replace("BEGIN:VEVENT", OUTLOOK_ZONE.format(offset).replace("|", "\r\n"))
        assert list(map(local, expand(defined))) == [expected]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\r\n", "\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"\r\n{text}\r\n\r\n".encode(),
        lambda text: text.encode().replace("家".encode(), b"\xe5\r\n \xae\xb6"),
    ],
)
def test_a_feed_is_read_however_it_was_saved(saved):
    [event] = expand(saved(document("UID:1|SUMMARY:家长会\\, Café|DTSTART:20300307T090000")))
    assert event.title == "家长会, Café"


def test_a_declined_invitation_is_left_out_only_for_whoever_declined():
    invitation = document("UID:1|DTSTART:20300307T090000|ATTENDEE;PARTSTAT=DECLINED:mailto:Ben@x.test")
    assert not expand(invitation, user="ben@x.test") and expand(invitation, user="ann@x.test")[0].has_guests


@pytest.mark.parametrize(
    "phrase",
    [
        "daily 7:30am",
        "weekdays 8:00",
        "every sunday 18:00",
        "every other tuesday 9:00",
        "the last friday of every month 17:00",
        "every month on the 15th at 10:00",
        "every 3 days at 20:00 until 20 March",
        "monday and thursday 6pm",
    ],
)
def test_a_repeating_event_falls_where_a_reminder_would(phrase):
    first, schedule = times.of_new(phrase, "", ZONE, NOW, "")
    written = ical.create(Create("uid", "x", "", first, times.rule_of(schedule, first)))
    runs = [NOW]
    while (run := schedule.after(runs[-1])) and run < NOW + 90 * DAY:
        runs.append(run)
    assert [event.start for event in expand(written, 90)] == runs[1:]


STARTS = [
    "DTSTART;TZID=America/New_York:20300307T090000",
    "DTSTART:20300307T090000Z",
    "DTSTART:20300307T090000",
]


@settings(max_examples=40)
@given(
    st.sampled_from([*STARTS, "DTSTART;VALUE=DATE:20300307"]),
    st.lists(st.tuples(st.integers(0, 9), st.none() | st.integers(1, 900)), max_size=4),
)
def test_a_change_touches_one_occurrence_and_can_be_repeated(start, changes):
    content = document(f"UID:1|SUMMARY:x|{start}|RRULE:FREQ=WEEKLY;COUNT=6").encode()
    for place, hours in changes:
        before = expand(content)
        chosen = before.pop(place % len(before))
        new = hours and Times(NOW + 3600 * hours, NOW + 3600 * hours + 60, False, ZONE)
        content = ical.change(Change(content, Edit(0, "", chosen.occurrence, new)))
        expected = sorted([event.start for event in before] + ([new.start] if new else []))
        assert [event.start for event in expand(content)] == expected
        assert ical.change(Change(content, Edit(0, "", chosen.occurrence, new))) == content


@pytest.mark.parametrize("start", [*STARTS, "DTSTART;VALUE=DATE:20300307"])
@pytest.mark.parametrize("kept", [0, 3])
def test_a_series_ends_before_the_chosen_occurrence_with_the_later_ones_that_were_moved(start, kept):
    content = document(f"UID:1|SUMMARY:x|{start}|RRULE:FREQ=WEEKLY;COUNT=6").encode()
    before, later = expand(content), Times(NOW + 50 * DAY, NOW + 51 * DAY, False, ZONE)
    content = ical.change(Change(content, Edit(0, "", before[4].occurrence, later)))
    ending = Edit(0, "", before[kept].occurrence, None, onward=True)
    content = ical.change(Change(content, ending))
    assert (expand(content) if content else []) == before[:kept]
    assert not content or ical.change(Change(content, ending)) == content


@given(st.lists(st.tuples(st.integers(-5, 30), st.integers(0, 8))), st.integers(1, 6))
def test_the_gaps_are_exactly_the_long_enough_runs_of_free_hours(events, least):
    taken = {hour for start, length in events for hour in range(start, start + length)}
    edges = [-1, *sorted(taken & set(range(24))), 24]
    expected = [(before + 1, after) for before, after in pairwise(edges) if after - before > least]
    assert list(gaps([(start, start + length) for start, length in events], 0, 24, least)) == expected


@pytest.mark.parametrize(
    ("words", "first", "count"),
    [
        ("", 6, 7),
        ("today", 6, 1),
        ("明天", 7, 1),
        ("Freitag", 8, 1),
        ("this week", 6, 5),
        ("next week", 11, 7),
        ("this weekend", 9, 2),
        ("2030-03-01", 1, 1),
    ],
)
def test_days_are_read_as_people_name_them(words, first, count):
    assert times.window(words, 0, ZONE, NOW, "") == (
        date(2030, 3, first),
        date(2030, 3, first) + timedelta(count),
    )
