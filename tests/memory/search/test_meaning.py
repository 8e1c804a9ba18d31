import asyncio
import subprocess
import sys
import zlib

import numpy as np
import pytest
from sqlalchemy import select

from memory.scopes import Audience
from memory.search import RECALL_TIMEOUT, RELEVANT, Filter, Searcher, embedding, indexing
from memory.search.documents import documents
from tests.memory.search.helpers import say, texts
from tests.support import ROOT, until

ANN, BOB = 10, 11
SYNONYMS = {"puppy": "dog", "hound": "dog", "automobile": "car"}


class Thesaurus:
    """A text's vector is the sum of its words', and synonyms share one."""

    ready = True

    def __init__(self, name="thesaurus", dimensions=200):
        self.name, self.dimensions = name, dimensions
        self.queries = []
        self.answering = asyncio.Event()
        self.answering.set()
        self.broken = False

    async def prepare(self):
        pass

    async def close(self):
        pass

    async def embed(self, texts, purpose):
        self.queries += texts if purpose == "query" else []
        await self.answering.wait()
        if self.broken or "Ann: unspeakable" in texts:
            raise RuntimeError("it broke")
        return [self._vector(text) for text in texts]

    def _vector(self, text):
        seeds = [zlib.crc32(SYNONYMS.get(word, word).encode()) for word in ["", *text.lower().split()]]
        total = sum(np.random.default_rng(seed).standard_normal(self.dimensions) for seed in seeds)
        return (total / np.linalg.norm(total)).astype(np.float32).tobytes()


@pytest.fixture
async def searcher(store):
    say(store, ANN, "dog barks", lane="old", time=100)
    say(store, ANN, *(f"note{n} item{n}" for n in range(40)))
    say(store, BOB, "hound")
    searcher = Searcher(store, Thesaurus())
    await searcher.catch_up()
    yield searcher
    await searcher.close()


async def test_a_message_is_found_in_other_words_within_the_audience_and_filter(searcher):
    assert texts(await searcher.messages(Audience(ANN), "puppy")) == ["dog barks"]
    assert await searcher.messages(Audience(ANN), "puppy", only=Filter(after=200)) == []
    assert await searcher.messages(Audience(ANN), "automobile") == []
    assert await searcher.messages(Audience(99, rooms=((ANN, 200),)), "my puppy?") == []


async def test_a_fact_is_found_in_other_words(store, searcher):
    with store.writing() as db:
        indexing.index(db, "fact", ANN, 1, "dog barks")
        indexing.index(db, "fact", ANN, 2, "red car")
        indexing.index(db, "fact", BOB, 3, "hound")
    await searcher.catch_up()
    found = await searcher.related("fact", Audience(ANN), "puppy")
    assert [item for item, score in found if score >= RELEVANT] == [1]


async def test_an_old_message_is_found_under_many_newer_ones(store, searcher, monkeypatch):
    say(store, ANN, *(f"more{n} stuff{n}" for n in range(1500)))
    await searcher.catch_up()
    assert texts(await searcher.messages(Audience(ANN), "puppy", 1)) == ["dog barks"]
    await until(lambda: not (reading := searcher._choice.current._reading) or reading.done())
    monkeypatch.delattr("memory.search.postgres.nearest")  # from now on memory has it
    assert texts(await searcher.messages(Audience(ANN), "puppy", 1)) == ["dog barks"]


@pytest.mark.sqlite_only
async def test_a_turn_leaves_the_first_reading_of_a_long_history_to_the_background(store, searcher):
    say(store, ANN, *(f"more{n} stuff{n}" for n in range(1500)))
    await searcher.catch_up()
    assert await searcher.messages(Audience(ANN), "puppy", timeout=RECALL_TIMEOUT) == []
    await until(lambda: searcher.messages(Audience(ANN), "puppy", timeout=RECALL_TIMEOUT))


async def test_another_embedder_indexes_everything_again_by_itself(store, searcher, monkeypatch):
    monkeypatch.setattr(embedding, "IDLE_SECONDS", 0)
    other = Searcher(store, Thesaurus("other", dimensions=130))
    assert texts(await other.messages(Audience(ANN), "barks")) == ["dog barks"]

    def sizes(db):
        return {len(vector or b"") for vector in db.scalars(select(documents.c.vector))} == {130}

    running = asyncio.create_task(other.run())
    await until(lambda: store.read(sizes))
    running.cancel()
    assert texts(await other.messages(Audience(ANN), "puppy")) == ["dog barks"]


async def test_search_goes_by_words_when_the_embedder_is_slow_or_broken(searcher, caplog):
    searcher.embedder.answering.clear()
    assert texts(await searcher.messages(Audience(ANN), "barks", timeout=0.01)) == ["dog barks"]
    searcher.embedder.broken = True
    searcher.embedder.answering.set()
    assert texts(await searcher.messages(Audience(ANN), "dog")) == ["dog barks"]
    assert caplog.text.count("it broke") == 1


async def test_a_search_goes_by_words_when_its_embedder_is_closed_meanwhile(searcher):
    searcher.embedder.answering.clear()
    searching = asyncio.create_task(searcher.messages(Audience(ANN), "barks", timeout=60))
    await until(lambda: searcher.embedder.queries)
    await searcher.close()
    assert texts(await searching) == ["dog barks"]


async def test_a_text_that_the_embedder_refuses_holds_up_no_other(store, searcher):
    say(store, BOB, "unspeakable", *(f"note{n}" for n in range(30)), "car")
    await searcher.catch_up()
    assert texts(await searcher.messages(Audience(BOB), "automobile")) == ["car"]
    assert texts(await searcher.messages(Audience(BOB), "unspeakable")) == ["unspeakable"]


async def test_the_embedder_is_not_asked_when_there_is_nothing_to_find(store, searcher):
    await searcher.messages(Audience(BOB), "puppy", only=Filter(in_view=(3, 0)))
    await searcher.related("fact", Audience(BOB), "puppy")
    assert searcher.embedder.queries == []


async def test_a_crowd_of_turns_does_not_queue_at_the_embedder(searcher):
    searcher.embedder.answering.clear()
    await asyncio.gather(
        *(searcher.messages(Audience(ANN), f"note{n}", timeout=RECALL_TIMEOUT) for n in range(20))
    )
    assert len(searcher.embedder.queries) <= 2


async def test_a_fact_that_changes_while_it_is_embedded_gets_the_new_vector(store, searcher):
    await store.write(indexing.index, "fact", ANN, 1, "dog")
    embed = searcher.embedder.embed

    async def change_meanwhile(texts, purpose):
        if texts == ["dog"]:
            await store.write(indexing.index, "fact", ANN, 1, "car")
        return await embed(texts, purpose)

    searcher.embedder.embed = change_meanwhile
    await searcher.catch_up()
    assert dict(await searcher.related("fact", Audience(ANN), "automobile"))[1] > 0.9


def test_numpy_is_not_imported_without_an_embedder(tmp_path):
    code = """if True:
        import asyncio, pathlib, sys
        from memory.scopes import Audience
        from memory.search import Searcher
        from memory.store import Store
        from tests.memory.search.helpers import say
        with Store.open(pathlib.Path(sys.argv[1])) as store:
            say(store, 2, "tulip")
            assert asyncio.run(Searcher(store).messages(Audience(2), "tulip"))
        assert "numpy" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code, tmp_path / "new.db"], cwd=ROOT, check=True)
