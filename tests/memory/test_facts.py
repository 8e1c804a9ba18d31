import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory import people, sessions, transcripts
from memory.config import MemoryConfig
from memory.knowledge import fact_files, facts
from memory.knowledge.facts import Fact
from memory.scopes import SHARED, Audience
from memory.search import Searcher
from memory.transcripts import Entry


@pytest.fixture
def two(store):
    with store.writing() as db:
        return [
            Audience(people.add(db, "telegram", str(n), name).scope) for n, name in enumerate(["Ann", "Bo"])
        ]


def texts(found):
    return [fact.text for fact in found]


async def test_every_read_keeps_to_its_audience(store, two):
    ann, bo = two
    old = await store.write(facts.add, Fact(scope=ann.scope, text="Lives in Porto"))
    fact = await store.write(facts.add, Fact(scope=ann.scope, text="Lives in Braga"), [old.id])
    await store.write(facts.add, Fact(scope=SHARED, text="Bins go out on Monday"))
    for audience, count in [(ann, 1), (bo, 0)]:
        with store.reading() as db:
            reads = [
                facts.current(db, audience),
                facts.get(db, audience, [old.id, fact.id]),
                facts.pinned(db, audience, MemoryConfig()),
                facts.matching(db, audience, f"#{fact.id}"),
                facts.matching(db, audience, "lives"),
                facts.history(db, audience, fact.id),
            ]
        reads.append(await Searcher(store).related("fact", audience, "lives in Porto"))
        assert [len(found) for found in reads] == [count] * 7


def test_the_same_text_is_stored_once_with_all_its_sources(store, two):
    ann, _ = two
    with store.writing() as db:
        said = [Entry(role="user", text="No meat for me") for _ in range(2)]
        transcripts.append(db, ann.scope, sessions.start(db, ann.scope, "a").id, said)
        for text, entry in zip(["Doesn't eat meat", "doesn’t  EAT meat."], said, strict=True):
            facts.add(db, Fact(scope=ann.scope, text=text), made_from=[entry.source])
        [fact] = facts.current(db, ann)
        assert (fact.text, facts.sources(db, [fact.id])) == ("Doesn't eat meat", {fact.id: [1, 2]})


def test_a_full_prompt_unpins_captured_facts_then_the_oldest_and_loses_none(store, two):
    ann, _ = two
    with store.writing() as db:
        for text, origin in [("aaaa", "tool"), ("bbbb", "command"), ("cccc", "tool"), ("dddd", "captured")]:
            facts.add(db, Fact(scope=ann.scope, text=text, origin=origin))
        facts.add(db, Fact(scope=ann.scope, text="tall", target="user"))
        assert texts(facts.pinned(db, ann, MemoryConfig(notes_chars=9))) == ["bbbb", "cccc", "tall"]
        assert len(facts.current(db, ann)) == 5


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("cat", ["Has a cat"]),
        ("has a CAT.", ["Has a cat"]),
        ("that my vacations are in May", ["Takes a vacation in May"]),
        ("北京", ["住在北京"]),
        ("4711", ["Locker 4711"]),
        ("#4711", []),
        ("%", []),
        ("the", []),
        (".", []),
    ],
)
def test_a_fact_is_named_by_its_words(store, two, wanted, expected):
    ann, _ = two
    with store.writing() as db:
        for text in ["Has a cat", "Takes a vacation in May", "住在北京", "Locker 4711"]:
            facts.add(db, Fact(scope=ann.scope, text=text))
        assert texts(facts.matching(db, ann, wanted)) == expected


@given(st.lists(st.text("§\\\n #-a", min_size=1).map(str.strip).filter(bool)))
def test_exported_facts_are_read_back_whole(entries):
    assert fact_files.read(fact_files.write(entries)) == entries


def test_free_markdown_gives_a_fact_for_each_item_and_paragraph():
    content = """---
title: Notes
---
# MEMORY.md

Prefers short
answers.

<!-- add more below -->
## Rex
- Born in 2020
  - at the farm
-
1. Hates *baths*
"""
    expected = ["Prefers short\nanswers.", "Rex: Born in 2020\n  - at the farm", "Rex: Hates *baths*"]
    assert fact_files.read(content) == expected


def test_bullets_from_a_word_processor_are_list_items():
    assert fact_files.read("•\tOne\n• Two\n-\xa0Three\n") == ["One", "Two", "Three"]
