from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.scopes import Audience
from memory.search import Searcher, candidates, periods
from tests.memory.search import household
from tests.memory.search.helpers import say, texts
from tests.memory.search.test_meaning import Thesaurus

HOME = 10


def at(*date):
    return datetime(*date, tzinfo=UTC).timestamp()


async def missed(searcher, questions, within):
    return [
        question
        for question, answer in questions.items()
        if answer not in [hit.source_id for hit in await searcher.messages(Audience(HOME), question, within)]
    ]


async def test_plain_questions_find_their_answers_by_words(store):
    household.load(store, HOME)
    assert len(await missed(Searcher(store), household.PLAIN, within=1)) <= 6
    assert len(await missed(Searcher(store), household.PLAIN, within=3)) <= 1


async def test_a_named_sender_and_a_named_month_come_first(store):
    for month, sender in (3, "Ann"), (6, "Ann"), (6, "Bob"), (9, "Bob"):
        say(store, HOME, "went swimming", sender=sender, time=at(2024, month, 9), lane=f"{month}{sender}")
    for question, expected in {
        "Where did Ann swim in June?": ("Ann", at(2024, 6, 9)),
        "Did Bob swim on 8 September 2024?": ("Bob", at(2024, 9, 9)),
    }.items():
        [hit] = await Searcher(store).messages(Audience(HOME), question, 1)
        assert (hit.sender, hit.time) == expected


async def test_an_answer_comes_before_the_same_question_asked_earlier(store):
    say(store, HOME, "my dog is called Biscuit", lane="first")
    say(store, HOME, "What is my dog called?", lane="second")
    hits = await Searcher(store).messages(Audience(HOME), "What is my dog called?", 1)
    assert texts(hits) == ["my dog is called Biscuit"]


async def test_an_old_message_is_found_by_two_common_words_together(store, monkeypatch):
    monkeypatch.setattr(candidates, "DEPTH", 20)
    say(store, HOME, "garden party", lane="old")
    say(store, HOME, *["garden work", "x", "y", "z", "party time", "x", "y", "z"] * 30)
    assert texts(await Searcher(store).messages(Audience(HOME), "garden party", 1)) == ["garden party"]


@pytest.mark.parametrize(
    ("query", "start", "days"),
    [
        ("on 3rd of March, 2023", (2023, 3, 3), 1),
        ("March 3, 2023", (2023, 3, 3), 1),
        ("in may", (2025, 5, 1), 31),
        ("May 2023", (2023, 5, 1), 31),
        ("2023-03-03", (2023, 3, 3), 1),
        ("2023年3月3日去哪", (2023, 3, 3), 1),
        ("in 2022", (2022, 1, 1), 366),
        ("last week", (2025, 6, 1), 12),
    ],
)
def test_a_named_time_is_understood(query, start, days):
    assert periods.named_in(query, at(2025, 6, 15))[0] == (at(*start), at(*start) + days * periods.DAY)


@given(st.from_regex(r"(\d{1,5}|[-年月日 ,]|may|june){1,8}", fullmatch=True))
def test_any_date_is_a_span_or_none(query):
    assert all(start < end for start, end in periods.named_in(query, at(2025, 6, 15)))
    assert periods.named_in("may I ask", 0) == []


@pytest.mark.parametrize("nearby", ["the dentist was kind", "I call the dentist next week", "pizza tonight"])
@pytest.mark.parametrize(
    ("question", "stating"),
    [
        ("When is the dentist on 14 December", "Dentist on 14 December at ten"),
        ("When is the dentist on 14 December?", "Away on 2 May, dentist December 14th"),
        ("dentist 14 December 2024", "Dentist on 2024-12-14"),
        ("what did I plan with the dentist in December", "Dentist on 14 December"),
    ],
)
async def test_a_message_that_states_the_date_beats_one_written_near_it(store, question, stating, nearby):
    say(store, HOME, stating, lane="october", time=at(2024, 10, 2))
    say(store, HOME, *["filler"] * 10, lane="november", time=at(2024, 11, 2))
    say(store, HOME, nearby, lane="december", time=at(2024, 12, 14, 9))
    assert texts(await Searcher(store).messages(Audience(HOME), question, 1)) == [stating]


@pytest.mark.parametrize(
    "text", ["on 15 December", "14 November", "14 December 2023", "in December", "in 2024"]
)
def test_another_date_is_not_the_one_asked_for(text):
    assert not periods.is_stated((2024, 12, 14), text)


async def test_a_stated_date_outweighs_the_day_of_writing(store):
    say(store, HOME, "the dentist is on 14 December at 9:40", lane="october", time=at(2025, 10, 2))
    say(store, HOME, "we got the tree today", "my dentist retired", lane="december", time=at(2025, 12, 14))
    hits = await Searcher(store).messages(Audience(HOME), "when is the dentist on 14 December")
    assert hits[0].text == "the dentist is on 14 December at 9:40"


async def test_a_question_about_someone_finds_their_words_without_sharing_any(store):
    say(store, HOME, "went bouldering", sender="Bob")
    say(store, HOME, "the boiler broke")
    searcher = Searcher(store, Thesaurus())
    await searcher.catch_up()
    assert texts(await searcher.messages(Audience(HOME), "what are Bob's hobbies?"))[0] == "went bouldering"
    await searcher.close()
