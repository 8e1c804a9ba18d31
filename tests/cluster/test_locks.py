"""Writes from two nodes at once. One transaction is held open while the other passes it, or waits."""

import asyncio
import re
import threading
from contextlib import asynccontextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import event, text

from agent.models.budget import Budget, CostEstimate
from agent.models.config import BudgetConfig
from agent.models.types import OverBudget, Spender, Usage
from agent.removing import new_plan
from bot.cluster.node import Node
from bot.storage import open_postgres
from memory import inbox, ledger, locks, people, provenance, rooms, sessions, transcripts
from memory.inbox import Superseded, Turn
from memory.knowledge import backlogs
from memory.locks import HOME, RESERVING, channel, scope, under
from memory.models import reservations
from memory.models.usage import Amount
from memory.postgres import locking, queue, scrub_log
from memory.postgres.membership import Membership
from memory.scopes import Audience
from memory.transcripts import Entry
from tests.cluster.nodes import node
from tests.servers.model import DEFAULT_ANSWER, Reply
from tests.support import until

WAITING = text(
    "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


@pytest.fixture(autouse=True)
def no_timers(monkeypatch):
    monkeypatch.setattr(locking, "IDLE_LIMIT", 600)
    monkeypatch.setattr("agent.models.budget.RENEW_SECONDS", 600)


@pytest.fixture
def other(database):
    with open_postgres(database) as second:
        yield second


@asynccontextmanager
async def uncommitted(store, work, *held):
    """`work` has run, and commits as the block ends."""
    has_run, may_commit = threading.Event(), threading.Event()

    def write(db):
        work(db)
        has_run.set()
        may_commit.wait()

    writing = store.write(under(write, *held))
    try:
        await until(lambda: has_run.is_set() or writing.done())
        yield
    finally:
        may_commit.set()
        await writing


async def waits(store, pending):
    pending = asyncio.ensure_future(pending)
    await until(lambda: pending.done() or store.read(lambda db: db.scalar(WAITING)))
    assert not pending.done()
    return pending


def say(db, owner, words, sources=()):
    entry = Entry(role="user", text=words).made_from(sources)
    transcripts.append(db, owner, sessions.current(db, owner, f"chat:{owner}").id, [entry])
    return entry


def turn(source_id="1"):
    return Turn(source="chat", source_id=source_id, kind="message", lane="chat:5", scope=5)


def rows(store, query):
    with store.reading() as db:
        return db.execute(text(query)).all()


async def test_no_write_of_an_ordinary_turn_runs_alone(house, monkeypatch):
    monkeypatch.setattr(Node, "_run_services", lambda self: asyncio.Future())
    room = await house.room("ben")
    alone = []

    def note(db, cursor, statement, *_):
        if not db.info.get("locks") and re.match(
            r"(INSERT INTO|UPDATE) (inbox|messages|outbox|usage)", statement
        ):
            alone.append(statement)

    async with node(house, serving=True) as serving:
        for place in (None, room):
            await house.ask("ben", "Hello", room=place)
        event.listen(serving.store.engine, "before_cursor_execute", note)
        await house.platform.say("ben", "Not for Mynah", room=room)
        for place in (None, room):
            house.model.script(Reply(calls=[("calculator", {"expression": "1+1"})]))
            assert await house.ask("ben", "What is 1+1?", room=place) == DEFAULT_ANSWER
        assert alone == []


async def test_a_scope_has_one_writer_and_other_scopes_pass_it(store, other):
    async with uncommitted(store, lambda db: say(db, 5, "first"), scope(5)):
        await other.write(under(say, scope(6)), 6, "elsewhere")
        second = await waits(store, other.write(under(say, scope(5)), 5, "second"))
    await second
    in_order = (
        "SELECT m.text FROM messages m JOIN search_documents ON item = id WHERE m.scope = 5 ORDER BY key"
    )
    assert rows(store, in_order) == [("first",), ("second",)]
    assert rows(store, "SELECT count(*) FROM sessions WHERE scope = 5") == [(1,)]


async def test_a_copy_is_refused_once_its_source_goes_or_else_is_seen_by_the_removal(store, other):
    gone, kept = [await store.write(say, 5, words) for words in ("gone", "kept")]
    async with uncommitted(store, lambda db: transcripts.erase(db, [gone.id]), HOME):
        copying = await waits(store, other.write(under(say, scope(6)), 6, "copy", [gone.source]))
    with pytest.raises(provenance.SourceGone):
        await copying
    async with uncommitted(store, lambda db: say(db, 6, "copy", [kept.source]), scope(6)):
        removing = await waits(store, other.write(provenance.out_of, "messages", [kept.id]))
    assert [edge.scope for edge in await removing] == [6]


async def test_an_overheard_line_is_not_pruned_while_a_turn_copies_it(store, other, monkeypatch):
    monkeypatch.setattr(rooms, "LINES_KEPT", 1)
    await store.write(rooms.overhear, 5, "chat:5", "1", rooms.Line(2, "Ben", "old"))
    [line] = await store.read(rooms.overheard, 5, "chat:5")
    overhear = under(rooms.overhear, channel("chat"))
    async with uncommitted(store, lambda db: say(db, 5, "copy", [line.source]), scope(5)):
        hearing = await waits(store, other.write(overhear, 5, "chat:5", "2", rooms.Line(2, "Ben", "new")))
    await hearing
    assert rows(store, "SELECT text FROM room_lines ORDER BY id") == [("old",), ("new",)]


async def test_of_two_claims_one_gets_the_fencing_token(store, other):
    await store.write(inbox.add, turn())
    mine, theirs = [await store.read(inbox.first, "chat:5") for _ in range(2)]
    async with uncommitted(store, lambda db: inbox.claim(db, mine, "me"), scope(5)):
        claiming = await waits(store, other.write(under(inbox.claim, scope(5)), theirs, "them"))
    with pytest.raises(Superseded):
        await claiming


async def test_a_lease_is_not_taken_until_the_last_holders_write_has_ended(store, other):
    async with Membership.join(store.conninfo) as member:
        async with uncommitted(store, lambda db: inbox.add(db, turn()), channel("chat")):
            taking = await waits(store, other.write(queue.take_lease, member.worker, "chat"))
        assert await taking


async def test_a_message_that_two_nodes_accept_at_once_is_one_turn(store, other):
    async with uncommitted(store, lambda db: inbox.add(db, turn()), channel("chat")):
        repeat = await waits(store, other.write(under(inbox.add, channel("chat")), turn()))
    assert await repeat is False


async def test_a_digest_and_a_removal_do_not_pass_over_a_message_that_commits_late(store, other, tmp_path):
    async with uncommitted(store, lambda db: say(db, 5, "slow"), scope(5)):
        await other.write(under(say, scope(6)), 6, "quick")
        digest = await waits(store, other.read(backlogs.for_digest, Audience(5, linked=(6,)), ["chat"], 0, 9))
    assert [entry.text for entry in await digest] == ["slow", "quick"]
    async with uncommitted(store, lambda db: say(db, 5, "slow"), scope(5)):
        planning = await waits(store, other.read(new_plan(tmp_path).complete))
    await planning


@asynccontextmanager
async def budgets(*stores, install=1):
    made = [Budget(BudgetConfig(install=install, person=1), store) for store in stores]
    try:
        yield made
    finally:
        for budget in made:
            await budget.close()


async def spend(budget, person, until_set=None):
    estimate = CostEstimate(model="m", fixed=Amount(0.6))
    async with budget.reserve(Spender(purpose="chat", scope=person, person=person), estimate) as call:
        call.charge(Amount(0.6), Usage(1, 1))
        if until_set:
            await until_set.wait()
    await budget.settle()


async def test_two_nodes_that_reserve_at_once_do_not_pass_the_cap(store, other, monkeypatch):
    has_added, may_commit, add = threading.Event(), threading.Event(), reservations.add

    def slowly(*arguments):
        add(*arguments)
        has_added.set()
        may_commit.wait(60)

    monkeypatch.setattr(reservations, "add", slowly)
    async with budgets(store, other) as (here, there):
        first = asyncio.create_task(spend(here, 5))
        await until(has_added.is_set)
        second = await waits(store, spend(there, 6))
        may_commit.set()
        await first
        with pytest.raises(OverBudget):
            await second


async def test_decisions_that_share_a_commit_count_each_other(store):
    async with budgets(store) as (budget,):
        async with uncommitted(store, lambda db: None, scope(8)):  # so that the next are one group
            calls = [asyncio.create_task(spend(budget, person)) for person in (5, 6, 7)]
            await until(lambda: len(budget._asking) == 3)
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert [isinstance(outcome, OverBudget) for outcome in outcomes] == [False, True, True]


async def test_linked_accounts_that_share_a_commit_share_a_cap(store):
    ann, phone = [(await store.write(people.add, name, "1", "Ann")).scope for name in ("chat", "phone")]
    await store.write(people.change, phone, person=ann)
    async with budgets(store, install=10) as (budget,):
        async with uncommitted(store, lambda db: None, scope(8)):
            calls = [asyncio.create_task(spend(budget, person)) for person in (ann, phone, 77)]
            await until(lambda: len(budget._asking) == 3)
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert [isinstance(outcome, OverBudget) for outcome in outcomes] == [False, True, False]
    assert rows(store, "SELECT cost FROM spending WHERE account = 'install'") == [(1.2,)]


async def test_a_call_that_is_stopped_before_its_decision_leaves_nothing_reserved(store):
    async with budgets(store) as (budget,), uncommitted(store, lambda db: None, scope(8)):
        call = asyncio.create_task(spend(budget, 5))
        await until(lambda: budget._asking)
        call.cancel()
        await asyncio.wait([call])
    assert rows(store, "SELECT * FROM reservations") == []


async def test_a_call_that_settles_during_a_decision_still_counts(store, other):
    loop, ended, ran = asyncio.get_running_loop(), asyncio.Event(), []

    async def settle():
        ended.set()
        await first

    def settle_in_between(db, cursor, statement, *_):
        if "spending" in statement and not ran:
            ran.append(statement)
            asyncio.run_coroutine_threadsafe(settle(), loop).result(60)

    async with budgets(store, other) as (here, there):
        first = asyncio.create_task(spend(here, 5, ended))
        await until(lambda: rows(store, "SELECT 1 FROM reservations"))
        event.listen(other.engine, "after_cursor_execute", settle_in_between)
        with pytest.raises(OverBudget):
            await spend(there, 6)


async def test_receipts_from_two_nodes_leave_no_gap_in_the_ledgers_position(store, other, tmp_path):
    (tmp_path / ledger.FOLDER).mkdir()
    for one in (store, other):
        ledger.Ledger(tmp_path).attach(one.engine)
    await store.write(lambda db: db.execute(ledger.position.insert(), {"home": "h"}).close())
    async with uncommitted(store, lambda db: ledger.note_done(db, None, "a"), scope(6)):
        await other.write(under(ledger.note_done, scope(5)), None, "b")
    async with uncommitted(store, lambda db: locks.need(db, locks.RECEIPTS), scope(6)):
        second = await waits(store, other.write(under(ledger.note_done, scope(5)), None, "c"))
    await second
    files = ledger.Ledger(tmp_path)
    assert [receipt.message for receipt in files.receipts_from(0)] == ["b", "a", "c"]
    assert rows(store, "SELECT receipts FROM ledger_position") == [(files.end_of_receipts(),)]


async def test_a_write_that_goes_beyond_its_locks_runs_again_alone_and_keeps_its_place(store, other):
    def accept(db, number):
        inbox.add(db, turn(str(number)))
        if number == 1:
            people.add(db, "chat", "new", "Newcomer")
        if number == 3:
            db.execute(text("DELETE FROM facts"))

    async with uncommitted(other, lambda db: None, scope(9)):
        async with uncommitted(store, lambda db: None, scope(8)):  # so that the next are one group
            group = [store.write(under(accept, channel("chat")), number) for number in range(3)]
        await waits(other, group[1])
        assert rows(store, "SELECT source_id FROM inbox") == [("0",)]
    await asyncio.gather(*group)
    async with uncommitted(other, lambda db: None, scope(9)):
        last = await waits(other, store.write(under(accept, channel("chat")), 3))
    await last
    assert rows(store, "SELECT source_id FROM inbox ORDER BY id") == [("0",), ("1",), ("2",), ("3",)]
    assert rows(store, "SELECT count(*) FROM accounts WHERE user_id = 'new'") == [(1,)]


async def test_the_loser_of_a_deadlock_runs_again(store, other):
    both_began = threading.Barrier(2)
    runs = []

    def touch(db, first, second):
        runs.append(first)
        db.execute(text("UPDATE inbox SET deaths = deaths + 1 WHERE source_id = :id"), {"id": first})
        if runs.count(first) == 1:
            both_began.wait(60)
        db.execute(text("UPDATE inbox SET deaths = deaths + 1 WHERE source_id = :id"), {"id": second})

    for name in "ab":
        await store.write(inbox.add, turn(name))
    await asyncio.gather(
        store.write(under(touch, scope(5)), "a", "b"), other.write(under(touch, scope(6)), "b", "a")
    )
    assert len(runs) == 3 and rows(store, "SELECT deaths FROM inbox") == [(2,), (2,)]


async def test_marking_a_table_for_the_next_scrub_makes_no_write_wait(store, other):
    def watch(db):
        scrub_log.request(db)
        for (statement,) in db.execute(text(scrub_log.WATCH_NEW_TABLES)).all():
            db.exec_driver_sql(statement)
        db.exec_driver_sql("DELETE FROM scrub_marks")

    for owner in (5, 6):
        await store.write(say, owner, "hello")
    await store.write(watch)
    async with uncommitted(store, lambda db: sessions.configure(db, 5, "chat:5", model="a"), scope(5)):
        async with asyncio.timeout(60):
            await other.write(under(sessions.configure, scope(6)), 6, "chat:6", model="b")
    assert rows(store, "SELECT DISTINCT name FROM scrub_marks") == [("sessions",)]


DECLARED = [{HOME}, {scope(1)}, {scope(2)}, {locks.call("a")}, {RESERVING}, {RESERVING, locks.call("a")}]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(DECLARED), max_size=14))
def test_writes_that_share_a_lock_keep_their_order(declared):
    order = []
    for places, held in locking.transactions(declared):
        assert HOME in held or all(declared[place] <= held for place in places)
        order += places
    assert sorted(order) == list(range(len(declared)))
    for later, own in enumerate(declared):
        for earlier in range(later):
            if own & declared[earlier] or HOME in own | declared[earlier]:
                assert order.index(earlier) < order.index(later)


def test_a_decision_shares_no_transaction_with_a_settling_unless_that_runs_alone(monkeypatch):
    """What either leaves to the commit, the other would miss."""
    monkeypatch.setattr(locking, "MOST_WRITES", 2)
    decide, settle = {RESERVING, locks.call("a")}, {locks.call("a")}
    assert [places for places, _ in locking.transactions([decide, settle, {locks.call("b")}])] == [
        [2],
        [0],
        [1],
    ]
    assert all(held == {HOME} for _, held in locking.transactions([{HOME}, {HOME}, decide, settle, {HOME}]))
