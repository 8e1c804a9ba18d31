"""Scrubbing PostgreSQL's files."""

import asyncio

import pytest
from sqlalchemy import delete, text

from memory import facts
from memory.postgres import scrubbing
from memory.scopes import OPERATOR
from memory.search.documents import documents
from tests.memory.test_scrub import Churn, survivors, words_in_files

SHAPE = """
    SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT conname || replace(pg_get_constraintdef(oid), ' NOT VALID', '') FROM pg_constraint
    UNION ALL SELECT pg_get_serial_sequence('messages', 'id')
    UNION ALL SELECT has_table_privilege('pg_monitor', 'messages', 'SELECT')::text
"""


def shape(db):
    return sorted(db.scalars(text(SHAPE)))


@pytest.mark.parametrize("small", [0, 1 << 30])
async def test_no_deleted_row_survives_and_the_tables_keep_their_shape(store, monkeypatch, small):
    monkeypatch.setattr(scrubbing, "SMALL_BYTES", small)
    await store.write(lambda db: db.execute(text("GRANT SELECT ON messages TO pg_monitor")))
    before = await store.read(shape)
    assert not await survivors([store], 0, 2)
    assert await store.read(shape) == before


async def test_what_is_written_during_a_scrub_is_kept(store, monkeypatch):
    monkeypatch.setattr(scrubbing, "SMALL_BYTES", 0)
    churn, steps = Churn(1), 0
    await store.write(churn.step)
    running = asyncio.create_task(store.scrub())
    while not running.done():
        await store.write(churn.step, 5)
        steps += 1
    await running
    with store.reading() as db:
        assert (
            dict(db.execute(text("SELECT id, split_part(text, ' ', 1) FROM messages")).all()) == churn.words
        )
        assert set(db.scalars(text("SELECT item FROM search_documents"))) == set(churn.words)
    assert steps > 3


async def test_the_samples_of_an_emptied_table_go_too(store):
    for number in range(5):
        await store.write(facts.add, facts.Fact(scope=OPERATOR, text=f"zq{number:07}x"))
    await store.scrub()
    await store.write(lambda db: [db.execute(delete(table)) for table in (facts.facts, documents)])
    await store.scrub()
    assert not words_in_files(store)


async def test_the_copy_of_an_interrupted_scrub_goes_at_the_next_start(store, monkeypatch):
    def has_workshop(db):
        return db.scalar(text("SELECT count(*) FROM pg_namespace WHERE nspname = 'mynah_scrub'"))

    with monkeypatch.context() as patch:
        patch.setattr(scrubbing, "SMALL_BYTES", 0)
        patch.setattr(scrubbing, "_INDEXES", "SELECT 1 / 0, %(table)s")
        with pytest.raises(Exception, match="division by zero"):
            await store.scrub()
    assert await store.read(has_workshop)
    await store.resume_scrub()
    assert not await store.read(has_workshop)
