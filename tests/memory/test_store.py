"""When the store's writes are synced, and what a caller sees of them."""

import asyncio
import threading

import pytest

from memory import people
from memory.sqlite import connections
from memory.store import Store

NORMAL, FULL = 1, 2


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "SYNCED", "PRAGMA synchronous=FULL")  # the other tests do without
    with Store.open(tmp_path / "mynah.db") as store:
        yield store


def sync_level(db):
    return db.exec_driver_sql("PRAGMA synchronous").scalar()


async def test_a_commit_is_synced_unless_none_of_its_writes_asks_for_that(store):
    assert await store.write_unsynced(sync_level) == NORMAL
    assert await store.write(sync_level) == FULL
    begun, proceed = threading.Event(), threading.Event()
    first = store.write_unsynced(lambda db: begun.set() or proceed.wait())
    begun.wait()
    together = [store.write_unsynced(sync_level), store.write(sync_level)]
    proceed.set()
    assert await asyncio.gather(first, *together) == [True, FULL, FULL]


async def test_a_write_that_fails_or_is_abandoned_holds_up_no_other(store):
    abandoned = store.write(people.add, "telegram", "1", "Ann")
    abandoned.cancel()
    exhausted = store.write(lambda db: next(iter(())))
    ben = await store.write(people.add, "telegram", "2", "Ben")
    with pytest.raises(RuntimeError, match="StopIteration"):
        await exhausted
    assert await store.peek(people.find, "telegram", "2") == ben
    assert (await store.peek(people.find, "telegram", "1")).name == "Ann"


async def test_a_peek_sees_each_commit_even_after_one_that_failed(store):
    with pytest.raises(IndexError):
        await store.peek(people.get, 99)
    ann = await store.write(people.add, "telegram", "1", "Ann")
    assert await store.peek(people.get, ann.scope) == ann
