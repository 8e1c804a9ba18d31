"""Each fault must show in every place that says whether Mynah is well."""

import json
import sqlite3
import subprocess
import time
from contextlib import asynccontextmanager, closing, suppress

import pytest
from msgspec.structs import replace

from bot.features.heartbeat.rounds import Heartbeat
from bot.health import report
from bot.health.checks import queues
from memory import inbox, outbox
from memory.inbox import Turn
from memory.outbox import OutboxMessage
from memory.reports import damage
from memory.reports.damage import DamageScan
from scheduler.config import HeartbeatConfig
from tests.bot.operations.helpers import run_beside
from tests.servers.model import Reply
from tests.support import missing, require_program, until

pytestmark = pytest.mark.sqlite_only


@asynccontextmanager
async def serving(house):
    """In this process, with the report that `mynah serve` publishes, and no heartbeat of its own."""
    house.home.chmod(0o700)
    house.config |= {"sandbox": {"backend": "host"}, "heartbeat": {"min_free_mb": 1}}
    async with house.app() as app:
        await until(lambda: not app.channels["telegram"].fault)
        app.locks.take("serve")
        app.tasks.spawn(app.health.keep_publishing())
        await until(lambda: report.server_state(house.home)[1])
        yield app


async def faults(app, after=0):
    return {
        result.key: result.fault for result in await app.health.results(time.time() + after) if result.fault
    }


async def status(house):
    done = await run_beside(house.home, "status", "--json")
    shown = json.loads(done.stdout)
    assert done.status == (0 if shown["healthy"] else 1)
    return {check["name"]: check["fault"] for check in shown["checks"] if check["fault"]}


async def doctor(house):
    found = json.loads((await house.cli("doctor", "--json", keep_config=True)).stdout)
    return {one["check"]: f"{one['detail']} {one['fix']}" for one in found if one["state"] == "fault"}


async def beat(app, rounds=2):
    heartbeat = Heartbeat(app, app.settings("heartbeat", HeartbeatConfig))
    for _ in range(rounds):
        await heartbeat.beat()
    return heartbeat


def overwrite_page(path, page):
    """By another process, as closing the file here would drop SQLite's locks on it."""
    writing = ["dd", f"of={path}", "bs=4096", f"seek={page - 1}", "conv=notrunc"]
    subprocess.run(writing, input=b"\xff" * 4096, check=True, capture_output=True)


def corrupt(home, table):
    with closing(sqlite3.connect(home / "mynah.db")) as db:
        [(page,)] = db.execute("select rootpage from sqlite_master where name = ?", [table])
        db.execute("pragma wal_checkpoint(truncate)")
    overwrite_page(home / "mynah.db", page)


async def test_the_scan_finds_damage_in_every_table_and_index(store, tmp_path):
    with store.reading() as db:
        db.exec_driver_sql("vacuum into ?", (str(copy := tmp_path / "copy.db"),))
    whole = copy.read_bytes()
    with closing(sqlite3.connect(copy)) as db:
        pages = [page for (page,) in db.execute("select rootpage from sqlite_master where rootpage > 1")]
    assert len(pages) > 50 and await DamageScan(copy).damage() == ""
    for page in pages:
        copy.write_bytes(whole[: (page - 1) * 4096] + b"\xff" * 4096 + whole[page * 4096 :])
        assert await DamageScan(copy).damage(), page


@pytest.mark.parametrize("table", ["todos", "checks", "jobs"])
async def test_a_table_that_is_corrupted_meanwhile_shows_everywhere(house, table):
    async with serving(house) as app:
        assert await status(house) == {} and "⚠️" not in await house.ask("ann", "/heartbeat")
        corrupt(house.home, table)
        assert "damaged" in (await status(house))["database"]
        assert "damaged" in (await run_beside(house.home, "status")).stdout
        assert "⚠️ The database: It is damaged" in await house.ask("ann", "/heartbeat")
        await beat(app, 3)
        [alert] = (await house.texts("ann"))[2:]
        assert alert.startswith("⚠️ The database: It is damaged")


async def test_the_configs_admins_are_alerted_when_nobody_can_be_looked_up(house):
    async with serving(house) as app:
        await house.ask("ann", "Hello")
        corrupt(house.home, "accounts")
        await beat(app)
        assert "It is damaged" in (await house.texts("ann"))[-1]


async def test_a_database_too_large_for_status_to_scan_is_judged_by_the_last_scan(house, monkeypatch):
    async def too_slow(self):
        return None

    async with serving(house) as app:
        corrupt(house.home, "todos")
        await faults(app)
        await until(lambda: report.server_state(house.home)[1].damage)
        monkeypatch.setattr(damage.DamageScan, "damage", too_slow)
        assert "damaged" in (await status(house))["database"]


async def test_a_database_that_does_not_open_is_a_fault_beside_the_others(house):
    house.config["heartbeat"] = {"min_free_mb": 10**12}
    house.write_config()
    (house.home / "mynah.db").write_bytes(b"x" * 8192)
    assert set(await status(house)) == {"process", "database", "disk"}
    found = await doctor(house)
    assert set(found) == {"database", "disk"} and "mynah restore" in found["database"]


async def test_turns_that_fail_on_database_errors_are_a_fault_until_one_is_answered(house):
    refuse = "create trigger refuse before insert on messages begin select raise(abort, 'no more'); end"
    async with serving(house) as app:
        await app.store.write(lambda db: db.exec_driver_sql(refuse).close())
        for _ in range(3):
            await house.ask("ben", "Hello?")
        found = await faults(app)
        assert "no more" in found["database"] and "last 3 messages failed" in found["inbox"]
        await until(lambda: len(report.server_state(house.home)[1].database_errors) > 1)
        assert set(await status(house)) == {"database", "inbox"}
        await app.store.write(lambda db: db.exec_driver_sql("drop trigger refuse").close())
        await house.ask("ben", "Hello?")
        assert await faults(app) == await status(house) == {}


@pytest.fixture
def small_disk(house):
    mount = require_program("mount", "apt install mount")
    mounting = [mount, "-t", "tmpfs", "-o", "size=8m,nr_inodes=1100", "tmpfs", house.home]
    if subprocess.run(mounting, capture_output=True).returncode:
        missing("needs root, to mount a small disk")
    yield
    subprocess.run(["umount", "-l", house.home], check=True)


@pytest.mark.slow
@pytest.mark.parametrize(("scarce", "words"), [("bytes", "0 MB are free"), ("inodes", "inodes")])
async def test_a_full_disk_is_reported_although_nothing_can_be_written(house, small_disk, scarce, words):
    async with serving(house) as app:
        await house.ask("ann", "Hello")
        assert await status(house) == {}
        with suppress(OSError):
            for number in range(2000):
                (house.home / f"filler{number}").write_bytes(bytes(1 << 20 if scarce == "bytes" else 0))
        assert words in (await status(house))["disk"] and words in (await doctor(house))["disk"]

        app.channels["telegram"].receiving = lambda: None
        app.channels["telegram"].troubled("it is down")
        await until(lambda: report.server_state(house.home)[1].channels["telegram"] == "it is down")
        await beat(app)

        async def alerted():
            return any(words in text for text in await house.texts("ann"))

        await until(alerted)


async def test_an_only_admin_who_blocked_the_bot_is_a_fault_until_they_are_back(house):
    async with serving(house) as app:
        await house.ask("ann", "Hello")
        house.platform.faults["sendmessage"] = [403] * 100
        await app.admins.notify("Something is wrong.")
        await until(house.is_quiet)
        found = await status(house)
        assert "No admin gets alerts" in found["admins"] and "undeliverable" in found["lost"]
        assert {"admins", "lost"} <= set(await doctor(house))
        assert set(await faults(app, after=2 * 86400)) == {"admins"}
        house.platform.faults["sendmessage"] = []
        await house.ask("ann", "I am back")
        await app.store.write(
            lambda db: db.execute(outbox.outbox.delete().where(outbox.outbox.c.state == "sent"))
        )
        assert set(await status(house)) == {"lost"}


async def test_work_is_a_fault_once_an_outage_holds_it_up_or_it_is_old_and_waits_for_nothing(house):
    def add_turn(db, source, lane, **more):
        turn = Turn(source=source, source_id=str(time.time_ns()), kind="message", lane=lane, scope=2, **more)
        inbox.add(db, turn)
        return turn

    def add_harmless(db):
        inbox.claim(db, add_turn(db, "telegram", "telegram:1"), "me")
        add_turn(db, "telegram", "telegram:1")
        add_turn(db, "terminal", "terminal:main")
        outbox.add(db, OutboxMessage(address="terminal:main", text="for whenever the operator looks"))

    def add_waiting(db, lane, since):
        add_turn(db, "telegram", lane, waiting_since=since)
        outbox.add(db, OutboxMessage(address=lane, text="hello", waiting_since=since))

    async with serving(house) as app:
        await app.sessions.stop(0)
        await app.delivery.stop(0)
        await app.store.write(add_harmless)
        assert await faults(app, after=660) == {}
        await app.store.write(add_waiting, "telegram:2", None)
        assert await faults(app, after=540) == {}
        assert await faults(app, after=660) == {
            "inbox": "1 waiting for over 10 minutes.",
            "outbox:telegram": "1 unsent for over 10 minutes.",
        }
        await app.store.write(add_waiting, "telegram:3", time.time())
        assert await faults(app) == {}
        found = await faults(app, after=2 * queues.OUTAGE_SECONDS)
        assert "through an outage" in found["inbox"] and "through an outage" in found["outbox:telegram"]


async def test_a_model_that_is_down_is_a_fault_but_one_odd_request_is_not(house):
    async with serving(house) as app:
        house.model.script(Reply(status=400))
        await house.ask("ben", "Hello?")
        assert await faults(app) == {}
        house.model.script(Reply(status=401))
        await house.ask("ben", "Hello?")
        await until(lambda: report.server_state(house.home)[1].model_fault)
        assert "auth" in (await status(house))["model"]
        assert "⚠️ The model" in await house.ask("ann", "/heartbeat")
        await house.ask("ben", "Hello?")
        assert await faults(app) == {}


@pytest.mark.slow
async def test_a_damaged_embedder_is_a_fault_before_anyone_writes_and_the_doctor_names_it(house, tmp_path):
    (file := tmp_path / "mine.gguf").write_bytes(b"GGUF\3\0\0\0\7")
    house.config["memory"] = {"embedder": str(file)}
    async with serving(house) as app:
        app.tasks.spawn(app.searcher.run())
        await until(lambda: report.server_state(house.home)[1].embedder_fault)
        assert "words alone" in (await status(house))["embedder"]
    assert f"{file} is damaged" in (await doctor(house))["embedder"]


@pytest.mark.slow
async def test_a_local_model_that_does_not_load_is_a_fault_and_the_doctor_names_its_file(house, tmp_path):
    (file := tmp_path / "mine.gguf").write_bytes(b"")
    house.config["model"] = {"name": f"local/{file}"}
    async with serving(house) as app:
        await house.ask("ben", "Hello?")
        assert "mine" in (await faults(app))["model"]
    assert f"{file} is damaged" in (await doctor(house))["model"]


async def test_a_frozen_process_is_a_fault(house):
    async with serving(house) as app:
        await app.tasks.cancel()
        report.publish(house.home, replace(report.server_state(house.home)[1], written=time.time() - 300))
        assert "no sign of life for 5 minutes" in (await status(house))["process"]
