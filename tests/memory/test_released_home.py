"""A home that the first release wrote, with every table filled and work under way.

`format_0001/make.py` made the dumps.
"""

import hashlib
import json
import sqlite3
import time
import zipfile
from contextlib import closing
from itertools import count
from pathlib import Path

import msgspec
import psycopg
import pytest
from sqlalchemy import MetaData, create_engine, inspect

from bot.features.digests.kinds import DIGEST, REPORT
from bot.features.heartbeat.checklist import CHECK
from bot.features.jobs.built_in import BUILT_IN
from memory.identity import tokens
from memory.postgres import connections
from memory.schema import all_tables
from memory.scopes import SHARED
from memory.work.jobs import Traits
from tests.bot.removal.helpers import erase, traces
from tests.harness import House
from tests.servers.model import DEFAULT_ANSWER
from tests.servers.telegram import TelegramServer
from tests.support import until

DUMPS = Path(__file__).parent / "format_0001"


@pytest.fixture
async def old(tmp_path, model, database, request):
    """A house whose database is still in format 0001."""
    (home := tmp_path / "home").mkdir()
    name = "postgres" if database else "sqlite"
    for path, text in json.loads((DUMPS / "files.json").read_text())[name].items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text)
    dump = (DUMPS / f"{name}.sql").read_text()
    if database:
        server = request.getfixturevalue("postgres")
        database = server.url(server.create(template="template0"))
        with psycopg.connect(database, autocommit=True) as db:
            db.execute(dump.replace("SET transaction_timeout = 0;", ""))  # new in PostgreSQL 17
    else:
        with closing(sqlite3.connect(home / "mynah.db")) as db:
            db.executescript(f"BEGIN; {dump} COMMIT;")
    async with TelegramServer(paced=False) as telegram:
        with closing(await House(home, model, telegram, database=database).admit()) as house:
            telegram._ids, telegram._update_ids = count(1000), count(9000)  # after those that it has seen
            users = [await telegram.user(name) for name in ("zed", "dan", "eve", "fay", "gus", "hal")]
            house.config["channels"]["telegram"]["allow"] += users[2:]
            now = time.time()  # it has only just stopped
            change(
                house,
                f"update questions set asked = {now}, expires = {now + 1800} where approver is not null",
                f"update inbox set received = {now} where finished is null",
                f"update outbox set created = {now} where finished is null",
            )
            yield house


def engine_of(house):
    if house.database:
        return connections.connect(connections.conninfo(house.database))
    return create_engine(f"sqlite:///{house.home}/mynah.db")


def change(house, *statements):
    """Without upgrading it."""
    with (engine := engine_of(house)).begin() as db:
        for statement in statements:
            db.exec_driver_sql(statement)
    engine.dispose()


def contents(house):
    engine, found = engine_of(house), MetaData()
    found.reflect(engine, only=lambda name, _: name in all_tables().tables)
    with engine.connect() as db:
        rows = {
            name: [dict(row) for row in db.execute(table.select().order_by(*table.primary_key)).mappings()]
            for name, table in found.tables.items()
        }
    engine.dispose()
    return rows


def test_every_value_is_kept_and_the_sources_become_rows(old):
    before = contents(old)
    assert len(before) == 43 and all(before.values())
    edges = set(old.query("select copy, copy_id, source, source_id from provenance"))
    after = contents(old)
    named = {
        ("facts", fact["id"], "messages", said) for fact in before["facts"] for said in fact.pop("sources")
    }
    tables = {"message": "messages", "fact": "facts", "author": "scopes"}
    for message in before["messages"]:
        for kind, number in (name.split(":") for name in (message["detail"] or {}).pop("sources", ())):
            named.add(("messages", message["id"], tables[kind], int(number)))
    assert not before["tool_failures"][0].pop("studied")
    assert before["grants"].pop()["covers"] == "send_message: Ann"  # which would now match nothing
    assert len(named) > 8 and named <= edges
    hub_token = after["tokens"].pop()
    expected = {"scope": SHARED, "kind": "hub-read", "name": "cousins", "expires": None}
    assert hub_token.items() >= (expected | {"digest": hashlib.sha256(b"t1").hexdigest()}).items()
    for name, rows in before.items():
        assert rows == [{column: row[column] for column in rows[0]} for row in after[name]], name


def test_the_positions_of_background_work_become_watermarks(old):
    engine = engine_of(old)
    with engine.begin() as db:
        db.exec_driver_sql("update tool_failures set studied = true")
        [(scope, checked)] = db.exec_driver_sql("select scope, time from todo_checks")
        [digested] = db.exec_driver_sql("select scope, 'digest', message from digest_marks")
    engine.dispose()
    assert old.query("select scope, consumer, position from watermarks order by consumer") == [
        (3, "capture", 1),
        digested,
        (7, "reflection", 1),
        (scope, "todo_check", checked),
    ]


@pytest.mark.parametrize("kind", [*BUILT_IN.values(), CHECK, DIGEST, REPORT], ids=lambda kind: kind.name)
def test_an_old_job_gets_the_traits_of_its_kind(old, kind):
    change(old, f"update jobs set kind = '{kind.name}'")
    old.query("select 1")
    new = kind.job(scope=1, author=1, schedule="", text="Tea", script="true")
    assert msgspec.convert(contents(old)["jobs"][0]["traits"], Traits) == new.traits


def test_it_has_the_columns_and_indexes_of_a_new_home(old):
    old.query("select 1")
    inspector = inspect(engine := engine_of(old))
    for name, table in all_tables().tables.items():
        assert {column["name"] for column in inspector.get_columns(name)} == set(table.c.keys()), name
        assert {index["name"] for index in inspector.get_indexes(name)} >= {i.name for i in table.indexes}, (
            name
        )
    engine.dispose()


async def test_people_go_on_and_erasure_reaches_what_the_old_rows_copied(old):
    async with old.app():
        assert "Keeps bees in Braga" in await old.ask("ann", "/memory")
        assert "I keep bees in Braga" in await old.ask("ann", "/memory bees")
        assert "北京" in await old.ask("cat", "/search 北京")
        assert "Reminder 1: Water the fern" in await old.ask("cat", "/jobs")
        secrets = [f"zq{str(digit) * 4}x" for digit in range(1, 7)]
        assert await traces(old, *secrets) == set(secrets)
        await erase(old, "ben")
        assert not await traces(old, *secrets)
        assert await traces(old, "Risotto", "Any tips", "Make the rota") == {
            "Risotto",
            "Any tips",
            "Make the rota",
        }


async def test_what_was_under_way_goes_on_and_is_sent_once(old):
    due = time.time()
    change(old, f"update jobs set next_run = {due} where text = 'Feed the cat'")
    old.config |= {"dashboard": {"enabled": False}, "reflection": {"failures": False, "todos": False}}
    async with old.app(services=True) as app:
        await until(lambda: old.texts("hal"))
        [(question,)] = old.query("select id from questions where approver is not null order by id limit 1")
        await old.platform.say("eve", f"/answer {question} 1")  # the button Once, which the old version sent
        await until(lambda: not old.query("select 1 from inbox where address != '' and finished is null"))
        await until(old.is_quiet)
        assert await app.store.read(tokens.find, (old.home / "api-token").read_text(), "api")
    assert await old.texts("hal") == ["⏰ Feed the cat", "From Eve:\n\nDinner is at six"]
    assert not [text for text in await old.texts("eve") if "May I" in text]
    assert await old.texts("fay") == [DEFAULT_ANSWER]
    assert await old.texts("gus") == ["This was not sent."]
    assert old.query("select due from job_runs where job = 2") == [(pytest.approx(due, abs=0.01),)]


def test_the_upgrade_names_the_steps_that_this_home_needs(old, caplog):
    change(
        old,
        "update jobs set kind = 'script', text = '', network = true where id = 1",
        "update jobs set kind = 'prompt', address = 'telegram:1001', model = 'large' where id = 2",
        "update accounts set role = 'guest' where name = 'Hal'",
    )
    [(hal,)] = old.query("select person from accounts where name = 'Hal'")
    for step in (
        "jobs 1 use the network",
        "jobs 2 report to",
        "jobs 2 name a model",
        f"people {hal} are guests",
    ):
        assert step in caplog.text


@pytest.mark.sqlite_only
async def test_a_backup_that_the_first_release_made_is_restored(old, tmp_path):
    item = {"path": "mynah.db", "kind": "file", "mode": 0o600, "modified": 1.8e9}
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
        archive.write(old.home / "mynah.db", "home/mynah.db")
        archive.writestr("mynah-backup.json", json.dumps({"layout": 1, "created": 1.8e9, "items": [item]}))
    old.env["MYNAH_HOME"] = str(tmp_path / "new")
    assert (await old.cli("restore", tmp_path / "old.zip")).status == 0
    assert "Keeps bees in Braga" in (await old.cli("memory", "list")).stdout


async def test_forgetting_an_old_fact_reaches_the_copy_of_the_upgrade(old):
    async with old.app():
        assert "Forgotten" in await old.ask("ann", "/forget bees")
        assert not await traces(old, "bees in Braga")
    assert old.database or len(list(old.home.glob("backups/format-0001-*.db"))) == 1


def test_a_hub_token_keeps_its_right_and_its_expiry(old):
    change(old, "insert into hub_tokens values ('t2', 'cottage', true, 4e9)")
    assert old.query("select kind, expires from tokens where name = 'cottage'") == [("hub-publish", 4e9)]
