"""Model-written sentences, one a line: `sentence | schedule | text`. `?` is a question, and `-` no time."""

from datetime import datetime
from pathlib import Path

import pytest

from scheduler import phrases, schedules
from scheduler.zones import find_zone

BERLIN = "Europe/Berlin"
NOW = datetime.fromisoformat("2026-10-21T10:00:00+02:00").timestamp()  # a Wednesday
FILES = sorted(Path(__file__).with_name("sentences").glob("*.txt"))


def shown(schedule):
    if isinstance(schedule, schedules.Cron) or str(schedule).count(" ") == 1:
        return str(schedule)
    runs, moment = [], NOW
    while len(runs) < 40 and (moment := schedule.after(moment)):
        runs.append(
            f"{datetime.fromtimestamp(moment, find_zone(BERLIN)):%Y-%m-%d %H:%M}".removeprefix("2026-")
        )
    if len(runs) == 40:
        return f"{runs[0]}, {runs[1]} ..."
    return runs[0] if len(runs) == 1 else f"{len(runs)} runs, {runs[0]} to {runs[-1]}"


def outcome(read, *arguments, **options):
    try:
        found = read(*arguments, BERLIN, NOW, **options)
    except phrases.UnclearTime:
        return "?"
    except phrases.NotASchedule:
        return "-"
    assert phrases.parse(found.phrase, found.schedule.zone, NOW) == found.schedule
    assert schedules.stored(str(found.schedule), found.schedule.zone) == found.schedule
    return f"{shown(found.schedule)} | {found.rest}".strip(" |")


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_sentence_is_parted_into_its_time_and_its_text(file):
    lines = file.read_text("utf-8").splitlines()
    sentences = [line.partition(" | ")[0] for line in lines]
    assert [f"{sentence} | {outcome(phrases.find, sentence)}" for sentence in sentences] == lines
