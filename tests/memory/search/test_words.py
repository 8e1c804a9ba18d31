import asyncio
import random
from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import delete, select, update

from memory import search, transcripts
from memory.scopes import Audience
from memory.search import RELEVANT, SIMILAR, Filter, Searcher, indexing, word_lists
from memory.search.candidates import Matches
from memory.search.documents import documents, extent, partition_of
from memory.search.postings import postings
from memory.search.query import Query
from memory.sqlite import files, word_spans
from memory.sqlite.checkpoints import Checkpoints
from memory.transcripts import messages
from tests.memory.search.helpers import say, texts
from tests.support import until

ANN, BOB, ROOM = 10, 11, 12
FOUND_BY = {
    "明天下午去北京开会": ["北京", "北京开会"],
    "我家的猫很可爱": ["猫"],
    "来週は東京に行きます": ["東京"],
    "내일 서울에서 만나요": ["서울"],
    "พรุ่งนี้ไปเชียงใหม่": ["เชียงใหม่"],
    "मुझे किताब चाहिए": ["किताब"],
    "Мы купили собаку": ["собака"],
    "The hotel check-in is at three": ["check-in", '"check-in'],
    "Put the alias in .bashrc": [".bashrc"],
    "note: milk and eggs": ["note: milk"],
    "Try it with --dry-run first": ["--dry-run"],
    "Meet at the Café Zürich": ["cafe", "ZURICH", "ｃａｆｅ"],
    "I bought two bicycles": ["buying a bicycle", "buy"],
    "to be or not to be": ["to be OR NOT"],
    "We passed 🎉": ["🎉"],
}


@pytest.mark.parametrize(("text", "queries"), FOUND_BY.items())
async def test_words_are_found_in_any_script_and_punctuation(store, text, queries):
    say(store, ANN, "check the oven", "a dry day for a run", *FOUND_BY, "run and check")
    for query in queries:
        assert texts(await Searcher(store).messages(Audience(ANN), query, 1)) == [text]


@given(st.text())
async def test_any_text_is_a_query_and_finds_itself_if_it_has_a_word(store, text):
    with store.writing() as db:
        db.execute(delete(documents))
    say(store, ANN, text)
    found = texts(await Searcher(store).messages(Audience(ANN), text))
    stored = text if store.engine.name == "sqlite" else text.replace("\0", "\ufffd")
    assert found == ([stored] if search.words.terms(text) else [])


async def test_only_the_audience_is_searched_and_rooms_only_since_joining(store):
    say(store, BOB, "my secret is marzipan")
    say(store, ROOM, "marzipan before", time=100)
    say(store, ROOM, "marzipan after", "yum", time=300)
    searcher = Searcher(store)
    assert await searcher.messages(Audience(ANN), "marzipan") == []
    hit, *others = await searcher.messages(Audience(ANN, rooms=((ROOM, 200),)), "marzipan", neighbours=2)
    assert (hit.text, hit.before, texts(hit.after)) == ("marzipan after", [], ["yum"])
    assert set(texts(others)) <= {"yum"}


async def test_other_scopes_do_not_change_scores(store):
    say(store, ANN, "red apple", "green pear", "red pear", "red plum")
    before = await Searcher(store).messages(Audience(ANN), "red pear")
    say(store, BOB, *["pear"] * 50)
    assert await Searcher(store).messages(Audience(ANN), "red pear") == before


async def test_hidden_messages_are_neither_hits_nor_neighbours(store):
    hidden, _ = say(store, ANN, "tulip one", "tulip two")
    with store.writing() as db:
        db.execute(update(messages).where(messages.c.id == hidden).values(hidden=True))
    [hit] = await Searcher(store).messages(Audience(ANN), "tulip", neighbours=1)
    assert (hit.text, hit.before) == ("tulip two", [])


async def test_filters(store):
    say(store, ROOM, "lunch early", time=100)
    [late] = say(store, ROOM, "lunch late", sender="Bob Ray", time=300)

    async def found(**only):
        return texts(await Searcher(store).messages(Audience(ROOM), "lunch", only=Filter(**only)))

    assert await found(sender="bob") == await found(after=200) == ["lunch late"]
    assert await found(before=200) == await found(in_view=(1, late)) == ["lunch early"]


async def test_a_listing_knows_a_sender_by_the_same_words_as_a_search(store):
    for sender in ("Зоя Ким", "Ann", "Joanna", "Zoë"):
        say(store, ROOM, f"lunch with {len(sender)}", sender=sender)
    for name, sender in {"зоя": "Зоя Ким", "ann": "Ann", "zoe": "Zoë"}.items():
        listed = await Searcher(store).latest(Audience(ROOM), Filter(sender=name), 10)
        found = await Searcher(store).messages(Audience(ROOM), "lunch", only=Filter(sender=name))
        assert [message.sender for message in listed] == [hit.sender for hit in found] == [sender]


@pytest.mark.parametrize(("thorough", "depth"), [(True, 2000), (False, 200)])
def test_only_the_newest_occurrences_of_a_word_are_considered(store, thorough, depth):
    def considers_the_oldest():
        with store.reading() as db:
            partition = extent(db, partition_of("message", ANN))
            return bool(
                Matches(db, {ANN: partition}, {ANN: 0}, Query("tulip"), Filter(), thorough).nearby(
                    partition[0], 0
                )
            )

    say(store, ANN, *["tulip"] * depth)
    assert considers_the_oldest()
    say(store, ANN, "tulip")
    assert not considers_the_oldest()


async def test_related_scores_tell_duplicates_from_relevant_from_unrelated(store):
    with store.writing() as db:
        indexing.index(db, "fact", ANN, 1, "Ann's cat is called Tom")
        indexing.index(db, "fact", ANN, 1, "Ann's dog is called Biscuit")
        indexing.index(db, "fact", BOB, 2, "Bob's dog is called Rex")
        indexing.index(db, "skill", ANN, 3, "Walk the dog")

    async def related(query):
        return dict(await Searcher(store).related("fact", Audience(ANN), query))

    assert await related("ann's dog is called biscuit.") == {1: pytest.approx(1)}
    assert (await related("What's the name of my dog?"))[1] > RELEVANT
    assert (await related("Ann has a dog, Biscuit"))[1] > SIMILAR > (await related("Ann plays chess"))[1]
    assert await related("Is the cat in?") == {}


@pytest.mark.parametrize("way", ["remove", "scope", "author"])
@pytest.mark.sqlite_only
async def test_a_scrub_leaves_no_token_in_the_file(store, tmp_path, way):
    say(store, ANN, *(f"filler {n}" for n in range(300)))
    ids = [*say(store, BOB, *(f"zqxjkvw{n} 鑫龘" for n in range(300)), author=BOB)]
    ids += say(store, BOB, "zqxjkvw, which is in no list yet", author=BOB)
    with store.writing() as db:
        indexing.index(db, "fact", BOB, 1, "zqxjkvw", author=BOB)
        indexing.index(db, "fact", 0, 2, "kept")
    with store.writing() as db:
        db.execute(delete(messages).where(messages.c.scope == BOB))
        if way == "remove":
            indexing.remove(db, "message", ids)
            indexing.remove(db, "fact", [1])
        elif way == "scope":
            db.execute(delete(documents).where(documents.c.scope == BOB))
        else:
            db.execute(delete(documents).where(documents.c.author == BOB))
    await store.scrub()
    with store.reading() as db:
        assert len(postings(db, "message", ANN, [["filler"]], 1000)[0]) == 300
        assert postings(db, "fact", 0, [["keep"]], 1000) == [[1]]
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("mynah.db*"))
    assert b"xjkvw" not in stored
    assert "龘".encode() not in stored


@pytest.mark.parametrize("seed", range(3))
async def test_the_index_agrees_with_the_rows_while_messages_come_and_go(store, monkeypatch, seed):
    monkeypatch.setattr(word_lists, "MOST_UNLISTED_ROWS", 7)
    monkeypatch.setattr(word_lists, "SPAN", 16)
    monkeypatch.setattr(word_spans, "SPAN", 16)
    chance, flowers = random.Random(seed), ["tulip", "tulipan", "aster", "iri", "菊"]
    groups = [["tulip"], ["tulip*"], ["aster", "iri"], ["菊", "tul*"], ["lili"]]
    groups += [["tul*"], ["tul*"], ["tulipan", "iri"], ["tul*", "iri"]]

    def holds(terms, term):
        return any(fnmatchcase(each, term) for each in terms.split())

    for step in range(60):
        scope = chance.choice([ANN, BOB])
        say(store, scope, *(" ".join(chance.sample(flowers, 2)) for _ in range(chance.randrange(1, 9))))
        with store.writing() as db:
            ids = db.scalars(select(messages.c.id).where(messages.c.scope == scope).order_by("id")).all()
            transcripts.erase(db, chance.choice([ids[-3:], chance.sample(ids, 1), []]))
        if step % 25 == 20:
            await store.scrub()
        limit, first = chance.choice([2, 9, 1000]), chance.choice(ids)
        with store.reading() as db:
            stored = select(documents.c.key, documents.c.terms, messages).where(documents.c.scope == scope)
            rows = db.execute(
                stored.where(documents.c.item == messages.c.id).order_by(-documents.c.key)
            ).all()
            session = next((row.session for row in rows if row.id == first), 0)
            for only in (Filter(), Filter(in_view=(session, first))):
                seen = [row for row in rows if only.lets_through(row.session, row.id, row.time)]
                expected = [
                    [r.key for r in seen if all(holds(r.terms, t) for t in g)][:limit] for g in groups
                ]
                assert postings(db, "message", scope, groups, limit, only) == expected


@pytest.mark.sqlite_only
async def test_a_scrub_outwaits_a_long_read_and_lets_others_write_meanwhile(store, tmp_path, monkeypatch):
    attempts, empty_log = [], Checkpoints.empty_log
    monkeypatch.setattr(Checkpoints, "empty_log", lambda on: attempts.append(empty_log(on)) or attempts[-1])
    ids = say(store, BOB, "zqxjkvw")
    with files.read_only(tmp_path / "mynah.db") as backup:
        backup.execute("BEGIN").execute("SELECT * FROM messages").fetchall()
        await store.write(transcripts.erase, ids)
        scrubbing = asyncio.create_task(store.scrub())
        await until(lambda: attempts)
        await store.write(indexing.index, "fact", ANN, 1, "written meanwhile")
        assert not scrubbing.done()
    await scrubbing
    assert not any(b"xjkvw" in path.read_bytes() for path in tmp_path.glob("mynah.db*"))
