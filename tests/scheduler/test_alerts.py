import pytest

from bot.features.heartbeat import checklist
from bot.features.heartbeat.alerts import Recipient, announce
from memory import inbox
from memory.scopes import OPERATOR, Audience
from memory.work import checks
from memory.work.checks import Check, QuietHours
from memory.work.jobs import Job
from scheduler.zones import ScheduleError

HOUR = 3600
MIDNIGHT = 20_000 * 24 * HOUR
ADMIN = Recipient("ann", OPERATOR, OPERATOR, ["telegram:1", "slack:D1"])


@pytest.fixture
def beat(store):
    def beat(hour, fault="", channel=""):
        now = MIDNIGHT + hour * HOUR
        with store.writing() as db:
            checks.save(db, [Check("disk", "Disk", fault, channel)], now)
            announce(db, [ADMIN], now, 12 * HOUR)
            queued = inbox.unfinished(db)
            for turn in queued:
                inbox.finish(db, turn, "done")
            return [(turn.address, turn.payload["text"]) for turn in queued]

    return beat


def test_a_fault_is_told_once_however_it_is_worded_then_after_the_cool_down_then_its_recovery(beat):
    assert beat(0) == []
    assert beat(1, "99 MB left") == [("telegram:1", "⚠️ **Disk**: 99 MB left")]
    assert [beat(hour, f"{99 - hour} MB left") for hour in range(2, 13)] == [[]] * 11
    assert beat(13, "80 MB left") == [("telegram:1", "⚠️ **Disk**, for 12 hours now: 80 MB left")]
    assert beat(14) == [("telegram:1", "✅ Well again: **Disk**")]
    assert beat(15) == []


def test_a_flapping_check_falls_silent_until_the_cool_down_ends(beat):
    said = [text for n in range(20) for _, text in beat(n / 4, "down" * (1 - n % 2))]
    assert len(said) == 6 and "keeps coming back" in said[4] and "Well again" in said[5]
    assert beat(11, "down") == [] and len(beat(12, "down")) == 1


def test_quiet_hours_hold_a_lasting_fault_and_drop_a_passing_one(beat, store):
    with store.writing() as db:  # 21:00 to 06:00 in UTC
        checks.set_quiet_hours(db, Audience(OPERATOR), QuietHours(OPERATOR, 0, 9 * 60, "Europe/Moscow"))
    assert beat(22, "down") == beat(23) == beat(31) == []
    assert beat(46, "down") == beat(53.9, "down") == []
    assert len(beat(54, "down")) == 1


def test_an_alert_avoids_the_channel_that_is_the_fault_and_its_recovery_follows_it(beat):
    assert [address for address, _ in beat(1, "no answer", "telegram") + beat(2, "", "telegram")] == [
        "slack:D1"
    ] * 2


CHECKLIST = """---
title: checks
---
# Heartbeat
<!-- - a retired
check -->

- [ ] Is the shop up?
- [x] Renew the domain
-
* Are the backups fresh?
  They are in backups/.
  - not older than a day

1. Any storm warning?

Look at the calendar,
and say if two things clash.

Is the bin out?
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n", " \n"])
def test_a_checklist_is_read_item_by_item(newline):
    assert checklist.items(CHECKLIST.replace("\n", newline)) == [
        "Is the shop up?",
        "Are the backups fresh? They are in backups/. - not older than a day",
        "Any storm warning?",
        "Look at the calendar, and say if two things clash.",
        "Is the bin out?",
    ]


def test_a_checklist_of_only_headings_and_comments_is_empty_and_a_huge_one_is_refused():
    assert checklist.items("```markdown\n# Keep this empty\n\n<!-- - example -->\n- [ ]\n---\n```\n") == []
    with pytest.raises(ScheduleError, match="8,000"):
        checklist.items("- " + "word " * 2000)


@pytest.mark.parametrize(
    ("answer", "faults"),
    [
        ("", ["", "", ""]),
        ("2: it is 3 days old", ["", "it is 3 days old", ""]),
        ("I looked.\n**1.** OK\n- Check 2: stale", ["", "stale", ""]),
        ("Something is off.", ["", "", "Something is off."]),
        ("All is well.", ["", "", ""]),
    ],
)
def test_an_answer_is_matched_to_the_items(answer, faults):
    job = Job(scope=OPERATOR, author=OPERATOR, kind="check", text="shop up?\nbackup fresh?", schedule="")
    assert [check.fault for check in checklist.findings(job, answer)] == faults
