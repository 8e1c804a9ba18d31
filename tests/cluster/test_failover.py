import asyncio
import signal

import psycopg
import pytest

from bot.app import App
from bot.cluster.node import Node
from bot.config import Config
from bot.gateway.sending import Sending
from bot.storage import open_postgres
from memory import inbox, outbox
from memory.inbox import Superseded, Turn, Unavailable
from memory.postgres import queue
from memory.postgres.connections import WRITE_LOCK
from memory.postgres.membership import Expelled, Membership
from memory.work import jobs
from scheduler.claims import claim_due
from tests.cluster.nodes import Processes, node
from tests.servers.model import DEFAULT_ANSWER, Reply
from tests.support import until

QUEUES = [queue.CHAT, queue.BACKGROUND]


def turn(number):
    return Turn(source="a", source_id=str(number), kind="message", lane="a", scope=2)


async def test_a_turn_and_its_job_are_stored_together_or_not_at_all(store):
    def add_and_fail(db):
        inbox.add(db, turn(1))
        raise ValueError

    with pytest.raises(ValueError):
        await store.write(add_and_fail)
    await store.write(lambda db: None)
    async with Membership.join(store.conninfo) as member:
        assert await member.fetch(QUEUES) is None
        await store.write(inbox.add, turn(2))
        assert (await member.fetch(QUEUES)).lock == "a"


async def test_a_finished_job_lets_the_next_of_its_lane_start_without_a_poll(house, monkeypatch):
    finish, late = Membership.finish, ["second"]

    async def finish_late(member, job):
        if late:
            await house.platform.say("ben", late.pop())
            await until(lambda: len(house.query("select 1 from procrastinate_jobs")) == 2)
            await until(lambda: house.texts("ben"))  # by now, the worker has found the new job locked
        await finish(member, job)

    monkeypatch.setattr(Membership, "finish", finish_late)
    monkeypatch.setattr(Membership, "take_over", lambda *_: asyncio.Future())
    async with node(house, serving=True):
        await house.platform.say("ben", "first")
        await until(lambda: len(house.model.requests) == 2)


async def test_a_silent_workers_job_is_taken_over_though_more_wait_in_its_lane(store):
    async with Membership.join(store.conninfo) as silent:
        await store.write(inbox.add, turn(1))
        job = await silent.fetch(QUEUES)
        await store.write(inbox.add, turn(2))
        assert await store.write(queue.take_lease, silent.worker, "telegram")
        async with Membership.join(store.conninfo) as other:
            await other.take_over(60)
            assert await other.fetch(QUEUES) is None
            assert not await store.write(queue.take_lease, other.worker, "telegram")

            aged = (
                f"update procrastinate_workers set last_heartbeat = '2000-01-01' where id = {silent.worker}"
            )
            await store.write(lambda db: db.exec_driver_sql(aged).close())
            await other.take_over(60)
            assert (await other.fetch(QUEUES)).id == job.id
            assert await store.write(queue.take_lease, other.worker, "telegram")

            await silent.finish(job)
            assert await store.read(queue.has_job, other.worker, job.id)
            with pytest.raises(Expelled):
                await silent.survey()


@pytest.mark.slow
async def test_the_heartbeat_goes_on_while_a_node_finishes_its_turns(house, monkeypatch):
    monkeypatch.setattr("bot.cluster.node.STOP_GRACE", 60)
    house.model.script(Reply("A slow answer.", stall=(release := asyncio.Event())))

    async def release_after_beats(leaving):
        await until(lambda: leaving.app.sessions.closed)
        beats = set()
        await until(
            lambda: beats.update(house.query("select * from procrastinate_workers")) or len(beats) > 2
        )
        release.set()

    async with node(house, serving=True) as leaving:
        await house.platform.say("ben", "hello")
        await until(lambda: house.model.streaming)
        watching = asyncio.create_task(release_after_beats(leaving))
    await watching
    assert house.query("select state, attempt from inbox") == [("done", 1)]
    assert house.query("select * from leases") == []


@pytest.mark.slow
async def test_a_frozen_node_that_wakes_up_stores_and_sends_nothing_of_its_old_work(house):
    house.config["database"]["takeover_seconds"] = 3
    house.model.script(Reply("The stale answer.", stall=(release := asyncio.Event())))
    async with Processes(house) as nodes:
        frozen = await nodes.start("serve")
        await house.platform.say("ben", "hello")
        await until(lambda: house.model.streaming)
        frozen.send_signal(signal.SIGSTOP)
        release.set()
        joins = len(nodes.workers(frozen))
        async with node(house, serving=True):
            await until(lambda: house.texts("ben"))
            await until(house.is_quiet)
            frozen.send_signal(signal.SIGCONT)
            await until(lambda: len(nodes.workers(frozen)) > joins)
        assert await house.ask("cat", "hello") == DEFAULT_ANSWER
    assert await house.texts("ben") == [DEFAULT_ANSWER]
    assert house.query("select 1 from messages where text like '%stale%'") == []


async def test_a_node_that_has_lost_its_lease_unawares_can_neither_accept_nor_send(house, monkeypatch):
    async with node(house, serving=True) as unaware:
        monkeypatch.setattr(Membership, "survey", lambda _: asyncio.sleep(0))
        await until(lambda: unaware.holds("telegram"))
        house.query("delete from leases returning name")
        runner = unaware.runners["telegram"]
        letter = outbox.OutboxMessage(address="telegram:1002", text="late")
        with pytest.raises(Superseded):
            await runner.accept([], {"offset": "9"})
        await unaware.store.write(outbox.add, letter)
        with pytest.raises(Superseded):
            await Sending(runner, letter, unaware.app.delivery.output, house.home).run()
        await unaware.app.delivery.halt()
    assert await house.texts("ben") == []


async def test_an_occurrence_fires_once_however_many_nodes_find_it_due(house, store, database):
    async with house.app():
        await house.ask("ben", "/remind every 2h stretch")
    due = await store.read(jobs.earliest)
    with open_postgres(database) as thawed:
        await asyncio.gather(*(each.write(claim_due, due + 1, 3600) for each in (store, thawed)))
        house.query("update jobs set next_run = :due returning id", due=due)
        await thawed.write(claim_due, due + 1, 3600)
    assert len(house.query("select 1 from inbox where kind = 'reminder'")) == 1


@pytest.mark.slow
async def test_a_frozen_writer_loses_the_write_lock_and_its_write(store, database):
    with open_postgres(database) as frozen, pytest.raises(Unavailable), frozen.writing() as db:
        inbox.add(db, turn(1))
        await store.write(inbox.add, turn(2))
    assert [waiting.source_id for waiting in await store.read(inbox.in_lane, "a")] == ["2"]


@pytest.mark.slow
async def test_a_writer_that_freezes_within_a_batch_loses_the_lock_too(store):
    with psycopg.connect(store.conninfo, autocommit=True) as frozen:
        frozen.pgconn.enter_pipeline_mode()
        frozen.pgconn.send_query_params(f"select pg_advisory_xact_lock({WRITE_LOCK})".encode(), None)
        frozen.pgconn.send_flush_request()
        frozen.pgconn.flush()
        assert frozen.pgconn.get_result().ntuples == 1
        writing = store.write(inbox.add, turn(1))
        async with Membership.join(store.conninfo) as member:

            async def written():
                await member.take_over(60)
                return writing.done()

            await until(written)
        frozen.close()
    assert await writing


@pytest.mark.slow
async def test_nothing_is_acknowledged_while_the_database_is_down_and_the_node_recovers(
    house, postgres, monkeypatch
):
    monkeypatch.setattr("memory.postgres.store.OUTAGE_TIMEOUT", 0.5)
    async with node(house, serving=True) as survivor:
        await house.ask("ben", "hello")
        postgres.stop()
        try:
            await house.platform.say("cat", "hello")
            await until(lambda: not survivor.alive)
            with pytest.raises(Unavailable):
                await survivor.store.write(lambda db: None)
            assert len(house.platform.pending) == 1
        finally:
            postgres.start()
        assert await until(lambda: house.texts("cat")) == [DEFAULT_ANSWER]


@pytest.mark.slow
async def test_a_node_stops_at_whichever_moment_after_it_has_joined(house):
    async def join_and_leave(app, moments):
        async with (joining := Node(app, serving=False)).running():
            while not joining.alive:
                await asyncio.sleep(0)
            for _ in range(moments):
                await asyncio.sleep(0)
        return joining

    house.write_config()
    for moments in range(12):
        async with App.open(Config(house.home)) as app, asyncio.timeout(60):
            assert not (await join_and_leave(app, moments)).alive
