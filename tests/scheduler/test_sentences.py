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


def table(text):
    return [line.strip().split(" | ") for line in text.strip().splitlines()]


@pytest.mark.parametrize(
    ("sentence", "answer", "time", "text"),
    table("""
    at 5 call mum | pm | 10-21 17:00 | call mum
    tomorrow at 3:30 dentist | in the afternoon | 10-22 15:30 | dentist
    tomorrow at 3:30 dentist | 15:30 | 10-22 15:30 | dentist
    tomorrow dinner at 7 | 19 | 10-22 19:00 | dinner
    明天3点开会 | 下午 | 10-22 15:00 | 开会
    morgen um 3 Zahnarzt | 3pm | 10-22 15:00 | Zahnarzt
    dentist 03/04 14:30 | 3 April | 2027-04-03 14:30 | dentist
    tomorow at 5pm call mum | tomorrow | 10-22 17:00 | call mum
    tomorrow at 5pm or 6pm call mum | 6pm | 10-22 18:00 | call mum
    pills twice a day | 8am and 8pm | 0 8,20 * * * | pills
    every second tuesday bins | every other tuesday | 10-27 09:00, 11-10 09:00 ... | bins
    on Friday 29 October party | 30 October | 10-30 09:00 | party
    daily 8am run until Easter | 23 October | 2 runs, 10-22 08:00 to 10-23 08:00 | run until Easter
    tomorrow 14:00-15:00 meeting | 13:45 | 10-22 13:45 | meeting
    """),
)
def test_an_answer_completes_what_was_understood(sentence, answer, time, text):
    with pytest.raises(phrases.UnclearTime) as question:
        phrases.find(sentence, BERLIN, NOW)
    assert outcome(phrases.answered, question.value, answer) == f"{time} | {text}"


@pytest.mark.parametrize(
    ("sentence", "answer"),
    table("""
    at 9am on Christmas Eve buy the goose | 10am
    dentist 03/04 14:30 | 15:00
    every friday 4pm until Easter chess | friday 16:00
    tomorrow at 5pm or 6pm call mum | friday
    """),
)
def test_an_answer_beside_the_point_is_another_question(sentence, answer):
    with pytest.raises(phrases.UnclearTime) as question:
        phrases.find(sentence, BERLIN, NOW)
    assert outcome(phrases.answered, question.value, answer) == "?"


@pytest.mark.parametrize(
    ("sentence", "language", "time"),
    table("""
    dentist 03/04 14:30 | en-US | 2027-03-04 14:30
    dentist 03/04 14:30 | en-GB | 2027-04-03 14:30
    dentist 03/04 14:30 | de | 2027-04-03 14:30
    dentist 03/04 14:30 | zh-Hans | 2027-03-04 14:30
    dentist 15/03 14:30 | en-US | 2027-03-15 14:30
    dentist 03/04 14:30 | en | ?
    dentist 03/04 14:30 | no such | ?
    18h piscine | fr | 10-21 18:00
    18h piscine | en | 10-22 04:00
    """),
)
def test_the_persons_language_settles_what_the_words_leave_open(sentence, language, time):
    assert outcome(phrases.find, sentence, language=language).split(" | ")[0] == time


@pytest.mark.parametrize(
    ("message", "copy", "of_a_small_model", "of_a_trusted_one"),
    table("""
    Remind me tomorrow at 5pm to call mum | 5pm | 10-22 17:00 | 10-22 17:00
    Remind me tomorrow at 5pm to call mum | tomorrow 5am | 10-22 17:00 | 10-22 17:00
    Remind me tomorrow at 5pm to call mum | 2023-10-05T17:00:00 | 10-22 17:00 | 10-22 17:00
    Remind me tomorrow at 5pm to call mum | soonish | 10-22 17:00 | 10-22 17:00
    明天早上8点提醒我交水费 | 8:00 | 10-22 08:00 | 10-22 08:00
    Erinnere mich jeden Montag um 7 an den Müll | monday | 0 7 * * 1 | 0 7 * * 1
    Remind me tomorrow at 5 to call mum | 17:00 | ? | 10-22 17:00
    Remind me at 5pm then | friday 17:00 | 10-21 17:00 | 10-23 17:00
    Remind me an hour before my 5pm flight | 16:00 | ? | 10-21 16:00
    Remind me at 5pm to call mum, and tomorrow to pay | tomorrow | ? | 10-22 09:00
    Remind Cat every 20 minutes until she confirms | every 20m | every 20m | every 20m
    Ricordami domani alle 8:00 di chiamare | tomorrow 8:00 | 10-22 08:00 | 10-22 08:00
    """),
)
def test_a_models_copy_is_checked_against_the_persons_words(
    message, copy, of_a_small_model, of_a_trusted_one
):
    found = [outcome(phrases.complete, copy, message, trusted=trusted) for trusted in (False, True)]
    assert [time.split(" | ")[0] for time in found] == [of_a_small_model, of_a_trusted_one]


@pytest.mark.parametrize(
    ("old", "words", "new"),
    table("""
    friday 17:00 | move it to Thursday | 10-22 17:00
    friday 17:00 | 改到周四 | 10-22 17:00
    friday 17:00 | to 8am | 10-23 08:00
    friday 17:00 | make it at 6 | 10-23 18:00
    friday 17:00 | move it to 6 | 10-23 18:00
    friday 17:00 | to the morning | 10-23 09:00
    friday 17:00 | an hour later | 10-23 18:00
    friday 17:00 | 提前半小时 | 10-23 16:30
    friday 17:00 | push it back by 3 days | 10-26 17:00
    friday 17:00 | push the oven reminder back half an hour | 10-23 17:30
    friday 17:00 | bring it forward by an hour | 10-23 16:00
    friday 17:00 | in 20m | 10-21 10:20
    friday 17:00 | next week | 10-30 17:00
    friday 17:00 | from Friday to Monday | 10-26 17:00
    friday 17:00 | move my 5pm reminder to 7pm | 10-23 19:00
    friday 17:00 | verschiebe es auf Montag | 10-26 17:00
    friday 17:00 | every day | 0 17 * * *
    friday 17:00 | every week | 10-23 17:00, 10-30 17:00 ...
    every monday 7:00 | thursday | 0 7 * * 4
    every monday 7:00 | every day | 0 7 * * *
    weekdays 8:00 | 8:30 | 30 8 * * 1-5
    daily 8:00 | 15 minutes earlier | 45 7 * * *
    daily 8:00 | tomorrow at 10 | 10-22 10:00
    daily 8:00 for 3 days | 9:00 | 3 runs, 10-22 09:00 to 10-24 09:00
    monthly on the 1st | the 5th | 0 9 5 * *
    every other tuesday 19:00 | 20:00 | 10-27 20:00, 11-10 20:00 ...
    every 2h | every 3h | every 3h
    */5 8-20 * * * | 9:00 | ?
    */5 8-20 * * * | 0 9 * * * | 0 9 * * *
    """),
)
def test_a_move_changes_only_what_it_names(old, words, new):
    assert outcome(phrases.moved, phrases.parse(old, BERLIN, NOW), words).split(" | ")[0] == new


def test_a_long_text_is_kept_whole_with_its_time_at_either_end():
    text = "word  word\n" * 1500 + "end"
    for sentence in (f"tomorrow 9:00 {text}", f"{text} tomorrow 9:00", f"tomorrow {text} at 9:00"):
        assert outcome(phrases.find, sentence) == f"10-22 09:00 | {text}"
