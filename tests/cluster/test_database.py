"""Choosing PostgreSQL, and moving to it."""

import json
import re
import shutil
import socket

import httpx
import psycopg
import pytest
from sqlalchemy import text

from agent.shares import space
from agent.shares.space import DiskUsage, NoRoom, Space
from bot.app import App
from bot.cluster.node import Node
from bot.cluster.probes import serve_probes
from bot.config import Config
from bot.errors import CONFIG_EXIT_STATUS
from bot.features.database import service as database_service
from bot.features.doctor import service as doctor
from bot.storage import open_postgres, open_store
from memory import migrations
from memory.knowledge import facts
from memory.migrations import FormatError
from memory.postgres.membership import Membership
from memory.scopes import OPERATOR
from memory.store import Store
from tests.bot.operations.test_interruptions import kill_after, leftovers
from tests.cluster.nodes import Processes, node
from tests.harness import House
from tests.servers.model import DEFAULT_ANSWER, Reply
from tests.support import until


def one_line(finished):
    assert finished.status != 0
    (line,) = finished.stderr.splitlines()
    return line


async def test_a_home_moves_whole_and_goes_on_where_it_was(house, database):
    del house.config["database"]
    house.database = ""
    house.model.script(Reply(calls=[("memory", {"action": "add", "target": "user", "content": "Has a cat"})]))
    async with house.app() as app:
        await house.ask("ben", "My cat is called 小白 Marmalade")
        await house.ask("ben", "/remind every 2h feed her")
        await app.sessions.stop(0)
        await house.platform.say("cat", "unanswered so far")
        await until(lambda: house.query("select 1 from inbox where finished is null"))
    house.close()
    house.database, house.config["database"] = database, {"url": database}

    assert "mynah db move" in one_line(await house.cli("search", "cat"))
    moved = await house.cli("db", "move")
    assert moved.status == 0 and "verified" in moved.stdout, moved.stderr
    async with house.app():
        assert await until(lambda: house.texts("cat")) == [DEFAULT_ANSWER]
        assert "Marmalade" in await house.ask("ben", "/search 小白")
        assert "feed her" in await house.ask("ben", "/jobs")
        await house.ask("ben", "/new")
        await house.ask("ben", "hello")
        assert "Has a cat" in str(house.model.requests[-1]["messages"][0])

    (house.home / "mynah.db.moved").rename(house.home / "mynah.db")
    assert "already in use" in one_line(await house.cli("db", "move"))


async def test_a_backup_of_a_running_cluster_goes_back_in_place_of_what_came_later(house, tmp_path):
    archive = tmp_path / "copy.zip"
    async with house.app():
        await house.ask("ben", "My cat is called 小白 Marmalade")
        await house.ask("ben", "/remind every 2h feed her")
        await house.ask("cat", "My word is xylograph")
        assert (await house.cli("backup", archive)).stdout.strip() == str(archive)
        await house.ask("ben", "Later came a zeppelin")
        assert "stop it first" in one_line(await house.cli("restore", archive, "--replace"))
    assert (await house.cli("people", "erase", "telegram:1003", "--yes")).status == 0
    restored = await house.cli("restore", archive, "--replace")
    assert restored.status == 0 and not list(house.home.glob("mynah.db*")), restored.stderr
    said = str(house.query("select text from messages"))
    assert "Marmalade" in said and "zeppelin" not in said and "xylograph" not in said
    [replaced] = house.home.glob("backups/replaced-*/mynah.db")
    assert b"zeppelin" in replaced.read_bytes()
    async with house.app():
        assert "Marmalade" in await house.ask("ben", "/search 小白")
        assert "feed her" in await house.ask("ben", "/jobs")
        assert await house.ask("ben", "Hello again") == DEFAULT_ANSWER


@pytest.mark.slow
async def test_a_backup_restored_elsewhere_leaves_its_database_alone_and_opens_on_sqlite(house, tmp_path):
    lines = [{"id": str(n), "sender": "Sam", "time": n, "text": f"Parcel {n}"} for n in range(300)]
    (tmp_path / "old.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert (await house.cli("import", "transcripts", tmp_path / "old.jsonl")).status == 0
    assert (await house.cli("backup", tmp_path / "copy.zip")).status == 0
    house.query("delete from messages where text = 'Parcel 7' returning id")
    other = House(tmp_path / "other", house.model)
    refusal = one_line(await other.cli("restore", tmp_path / "copy.zip", keep_config=True))
    assert "already in use" in refusal and house.query("select count(*) from messages") == [(299,)]
    assert "Sam: Parcel 7\n" in (await other.cli("search", "parcel", "7")).stdout


@pytest.mark.slow
async def test_an_unreachable_database_is_one_line_without_the_password(house):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        port = unlistening.getsockname()[1]
        house.config["database"]["url"] = f"postgresql://mynah:hunter22@127.0.0.1:{port}/mynah"
        line = one_line(await house.cli("serve"))
    assert "refused" in line and "hunter22" not in line


def test_a_malformed_url_is_not_quoted():
    with pytest.raises(FormatError, match="not of the form") as refusal:
        open_postgres("postgresql://mynah:hunter%2@127.0.0.1/mynah")
    assert "hunter" not in str(refusal.value)


@pytest.mark.slow
async def test_pgvector_is_asked_for_and_then_an_ordinary_role_is_enough(postgres):
    name = postgres.create(template="template0")
    postgres.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'plain'; ALTER DATABASE {name} OWNER TO {name}")
    url = f"postgresql://{name}:plain@127.0.0.1:{postgres.port}/{name}"
    with pytest.raises(FormatError, match="needs pgvector"):
        open_postgres(url)
    with psycopg.connect(postgres.url(name)) as superuser:
        superuser.execute("CREATE EXTENSION vector")
    with open_postgres(url) as store:
        await store.scrub()
        async with Membership.join(store.conninfo) as member:
            await member.take_over(5)
            await member.survey()


@pytest.mark.slow
async def test_a_node_of_another_format_stops_or_does_not_start(house, store, database):
    def set_format(db, version):
        db.execute(text("update alembic_version set version_num = :version"), {"version": version})

    async with Processes(house) as nodes:
        worker = await nodes.start("worker")
        await store.write(set_format, "9999")
        assert await worker.wait() != 0
        assert "now has format 9999" in nodes.log(worker).splitlines()[-1]
    with pytest.raises(FormatError, match="newer Mynah"):
        open_postgres(database)

    await store.write(set_format, "0000")
    async with Membership.join(store.conninfo):
        with pytest.raises(FormatError, match=f"needs {migrations.CURRENT}; stop the nodes"):
            open_postgres(database)


@pytest.mark.slow
async def test_a_node_with_another_home_or_a_copy_of_this_one_does_not_join(house, tmp_path):
    async def refusal(name):
        stray = House(tmp_path / name, house.model, database=house.database)
        stray.config["database"]["takeover_seconds"] = 2
        ended = await stray.cli("worker")
        assert ended.status == CONFIG_EXIT_STATUS and "joined" not in ended.stderr
        return ended.stderr

    house.config["database"]["takeover_seconds"] = 2
    async with node(house) as first, node(house):
        shutil.copytree(house.home, tmp_path / "copy")
        assert "belongs to another home" in await refusal("empty")
        assert "running nodes have another home" in await refusal("copy")
        assert [finding.state async for finding in doctor.cluster(first.app)] == ["ok"]
    async with node(house):
        pass
    assert "outdated copy" in await refusal("copy")


@pytest.mark.slow
async def test_a_move_that_was_cut_short_is_completed_by_the_same_command(house):
    with open_store(Config(house.home)) as store, store.writing() as db:
        facts.add(db, facts.Fact(scope=OPERATOR, text="The bins go out on Monday"))
    house.write_config()
    kill_after("memory.postgres.moving.copy", house.home, "db", "move")
    assert (await house.cli("db", "move")).status == 0
    (house.home / "mynah.db.moved").rename(house.home / "mynah.db")  # as if it had ended at the commit
    assert "mynah db move" in one_line(await house.cli("memory", "list"))
    assert "verified" in (await house.cli("db", "move")).stdout
    assert "Monday" in (await house.cli("memory", "list")).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "last",
    [
        "bot.features.backups.service.restore",
        "bot.features.database.snapshots._copy",
        "memory.postgres.moving._fill",
    ],
)
async def test_a_backup_and_a_restore_that_are_killed_lose_nothing(house, tmp_path, last):
    def remember(words):
        with open_store(Config(house.home)) as store, store.writing() as db:
            facts.add(db, facts.Fact(scope=OPERATOR, text=words))

    house.write_config()
    remember("Bins on Monday")
    archive = tmp_path / "copy.zip"
    kill_after("bot.features.database.snapshots._copy", house.home, "backup", archive)
    assert not archive.exists()
    assert (await house.cli("backup", archive)).status == 0
    remember("A zeppelin")
    kill_after(last, house.home, "restore", archive, "--replace")
    assert len(house.query("select 1 from facts")) == 2
    assert "mynah db move" in one_line(await house.cli("memory", "list"))
    assert (await house.cli("restore", archive, "--replace")).status == 0
    assert house.query("select text from facts") == [("Bins on Monday",)]
    assert "Monday" in (await house.cli("memory", "list")).stdout
    assert any(b"zeppelin" in path.read_bytes() for path in house.home.glob("backups/replaced-*/mynah.db"))
    assert not leftovers(tmp_path)


async def test_a_database_is_not_replaced_if_its_copy_would_fill_the_disk(house, store, monkeypatch):
    await store.write(facts.add, facts.Fact(scope=OPERATOR, text="Bins on Monday"))
    house.write_config()
    Store.open(house.home / "mynah.db").close()
    monkeypatch.setattr(space, "space_at", lambda _: Space(DiskUsage(10**12, 10**6), DiskUsage(10**6, 10**6)))
    with pytest.raises(NoRoom, match="too full"):
        database_service.move(Config(house.home), replace=True)
    assert house.query("select text from facts") == [("Bins on Monday",)]
    assert (house.home / "mynah.db").exists() and not list(house.home.glob("backups/*"))


async def test_probes_tell_whether_a_node_has_joined(house):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    house.write_config()
    async with App.open(Config(house.home)) as app, httpx.AsyncClient(trust_env=False) as client:

        async def statuses():
            return [
                (await client.get(f"http://127.0.0.1:{port}/{p}z")).status_code for p in ("health", "ready")
            ]

        await serve_probes(joining := Node(app, serving=False), "127.0.0.1", port)
        assert await statuses() == [200, 503]
        async with joining.running():
            await until(lambda: joining.alive)
            assert await statuses() == [200, 200]


@pytest.mark.sqlite_only
@pytest.mark.slow
async def test_one_machine_loads_nothing_of_the_cluster(house):
    house.env["PYTHONPROFILEIMPORTTIME"] = "1"
    async with house.serve():
        await house.ask("ben", "hello")
    assert "memory.store" in house.log
    assert not re.findall(r"psycopg|procrastinate|postgres|bot\.cluster", house.log)


async def test_an_index_that_is_partial_on_sqlite_is_partial_here(house):
    [(definition,)] = house.query("select indexdef from pg_indexes where indexname = 'inbox_unfinished'")
    assert definition.endswith("WHERE (finished IS NULL)")
