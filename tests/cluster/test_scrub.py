"""Scrubbing PostgreSQL's files."""

import asyncio

import pytest
from sqlalchemy import delete, text

from bot.storage import open_postgres
from memory import sessions, transcripts
from memory.knowledge import facts
from memory.postgres import scrubbing
from memory.scopes import OPERATOR
from memory.search.documents import documents
from memory.transcripts import Entry
from tests.memory.test_scrub import Churn, survivors, words_in_files
from tests.support import slow_after_first

SHAPE = """
    SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT conname || replace(pg_get_constraintdef(oid), ' NOT VALID', '') FROM pg_constraint
    UNION ALL SELECT pg_get_serial_sequence('messages', 'id')
    UNION ALL SELECT has_table_privilege('pg_monitor', 'messages', 'SELECT')::text
"""


def shape(db):
    return sorted(db.scalars(text(SHAPE)))


@pytest.mark.parametrize("small", slow_after_first([0, 1 << 30]))
async def test_no_deleted_row_survives_and_the_tables_keep_their_shape(store, monkeypatch, small):
    monkeypatch.setattr(scrubbing, "SMALL_BYTES", small)
    await store.write(lambda db: db.execute(text("GRANT SELECT ON messages TO pg_monitor")))
    await store.scrub()  # the first adds its own triggers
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


@pytest.mark.slow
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


def files_of_tables(db):
    listing = "SELECT relname, relfilenode FROM pg_class WHERE relkind = 'r'"
    return set(db.execute(text(listing)).all())


@pytest.mark.slow
async def test_only_the_tables_that_have_lost_rows_are_rewritten(store):
    # Nothing is deleted before the first run: the server may count such rows only after it, and then
    # their table is rewritten once more.
    def talk(db):
        session = sessions.start(db, OPERATOR, "lane").id
        transcripts.append(db, OPERATOR, session, [Entry(role="user", text="zq7000000x")])

    await store.write(talk)
    await store.scrub()
    await store.write(talk)
    for text_of_fact in ("zq7000001x", "zq7000002x"):
        await store.write(facts.add, facts.Fact(scope=OPERATOR, text=text_of_fact))
    await store.write(lambda db: db.execute(delete(facts.facts).filter_by(text="zq7000001x")))
    before = await store.read(files_of_tables)
    await store.scrub()
    rewritten = {name for name, _ in before - await store.read(files_of_tables)}
    assert "facts" in rewritten and not rewritten & {"accounts", "scopes", "sessions", "messages"}


@pytest.mark.slow
async def test_requests_from_all_nodes_share_one_run_which_waits_out_the_rest(store, database, monkeypatch):
    await store.scrub()
    runs, rewrite = [], scrubbing._rewrite_changed_tables
    monkeypatch.setattr(scrubbing, "_rewrite_changed_tables", lambda db: (runs.append(1), rewrite(db))[1])
    await store.write(lambda db: db.execute(text("UPDATE scrub_state SET took = '1 hour'")))
    await store.write(facts.add, facts.Fact(scope=OPERATOR, text="zq7000001x"))
    await store.write(lambda db: [db.execute(delete(table)) for table in (facts.facts, documents)])
    with open_postgres(database) as one, open_postgres(database) as other:
        assert not any([await node.scrub(timeout=0.02) for node in (one, other) * 10])
    assert not runs and words_in_files(store)

    await store.write(lambda db: db.execute(text("UPDATE scrub_state SET ended = now() - 5 * took")))
    with open_postgres(database) as other:
        await asyncio.gather(store.resume_scrub(), other.resume_scrub())
    assert len(runs) == 1 and not words_in_files(store)
