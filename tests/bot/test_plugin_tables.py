"""A plugin's or a feature's table is created, migrated, exported, erased and moved like any other."""

import asyncio
import json
import shutil
import subprocess
import sys
import zipfile

import pytest
from sqlalchemy import event, inspect, text

from bot import plugins
from bot.config import Config
from bot.errors import ConfigError
from bot.storage import open_store, prepare_tables
from memory import provenance
from memory.plugin_tables import tables_in
from memory.schema import all_tables
from memory.sqlite import files
from tests.bot.test_people import press
from tests.support import ROOT

PLUGIN = """
import click
import sqlalchemy as sa
from msgspec import Struct

from bot.cli.home import open_home
from memory.schema import flag, table
from memory.transcripts import messages  # Mynah's table, which an import does not make the plugin's

class Wish(Struct, kw_only=True):
    id: int = 0
    scope: int
    author: int
    text: str
    tags: list[str] | None = None
    created: str = "today"
    {field}

wishes = table("wishes", Wish, flag("granted"))
{more}

def install(app):
    async def wish(call):
        row = dict(scope=call.run.turn.scope, author=call.run.turn.author, text=call.argument, tags=["gift"])
        await app.store.write(lambda db: db.execute(wishes.insert(), row))
        return "Noted"

    app.commands.add("wish", "Make a wish", wish)

@click.command("wishes")
def count():
    with open_home() as (_, store), store.reading() as db:
        click.echo(len(db.execute(wishes.select()).all()))
"""
PRICE = "price: int | None = None"
ADD_PRICE = 'lambda op: op.add_column("wishes", sa.Column("price", sa.BigInteger))'
RAISE_PRICE = 'lambda op: op.execute("UPDATE wishes SET price = coalesce(price, 0) + 1")'


def write_plugin(house, *steps, field="", more="", name="wishes"):
    (house.home / "plugins").mkdir(exist_ok=True)
    shutil.rmtree(house.home / "plugins/__pycache__", ignore_errors=True)
    more += f"\nMIGRATIONS = [{', '.join(steps)}]"
    (house.home / f"plugins/{name}.py").write_text(PLUGIN.format(field=field, more=more))


def load(house):
    """Returns the statements that loading the plugins took."""
    house.write_config()
    config, statements = Config(house.home), []
    with open_store(config) as store:
        event.listen(store.engine, "before_cursor_execute", lambda _, __, sql, *___: statements.append(sql))
        prepare_tables(store, plugins.plugins(config))
    return statements


def execute(house, statement):
    with open_store(Config(house.home)) as store, store.writing() as db:
        db.execute(text(statement))


@pytest.fixture
def installed(house):
    """The plugin's first version, with one row."""
    write_plugin(house)
    load(house)
    execute(house, "insert into wishes (scope, author, text, created) values (2, 2, 'a kite', '')")
    return house


async def make_wishes(house):
    room = await house.room("ben", "cat")
    write_plugin(house)
    async with house.app():
        assert await house.ask("ben", "/wish a xylophone") == "Noted"
        assert await house.ask("ben", "/wish a zeppelin", room=room) == "Noted"
        assert await house.ask("cat", "/wish marzipan", room=room) == "Noted"


async def exported(house, tmp_path):
    done = await house.cli("people", "export", "telegram:1002", str(tmp_path / "ben.zip"))
    assert done.status == 0, done.stderr
    with zipfile.ZipFile(tmp_path / "ben.zip") as archive:
        lines = archive.read("wishes.jsonl").splitlines() if "wishes.jsonl" in archive.namelist() else []
    return sorted((row["text"], row["tags"]) for row in map(json.loads, lines))


async def test_its_rows_are_exported_and_erased_after_the_plugin_has_been_removed(house, tmp_path):
    await make_wishes(house)
    shutil.rmtree(house.home / "plugins")
    assert await exported(house, tmp_path) == [("a xylophone", ["gift"]), ("a zeppelin", ["gift"])]
    assert (await house.cli("people", "erase", "telegram:1002", "--yes")).status == 0
    assert house.query("select text from wishes") == [("marzipan",)]


async def test_forgetting_and_export_in_a_chat_reach_it(house):
    await make_wishes(house)
    async with house.app():
        await house.ask("ben", "/remember I want a xylophone")
        assert "wishes #1" in await house.ask("ben", "/forget xylophone")
        await press(house, "ben", "Remove all")
        assert "Here is all" in await house.ask("ben", "/export")
    assert sorted(house.query("select text from wishes")) == [("a zeppelin",), ("marzipan",)]


@pytest.mark.slow
async def test_a_table_that_was_dropped_breaks_nothing_and_is_made_again(house, tmp_path):
    await make_wishes(house)
    execute(house, "drop table wishes")
    assert await exported(house, tmp_path) == []
    assert (await house.cli("people", "erase", "telegram:1002", "--yes")).status == 0
    load(house)
    assert house.query("select * from wishes") == []


@pytest.mark.slow
@pytest.mark.sqlite_only
async def test_a_move_carries_it_and_erasure_reaches_the_copy_left_behind(house, postgres):
    await make_wishes(house)
    shutil.rmtree(house.home / "plugins")
    house.close()
    house.database = postgres.url(postgres.create())
    house.config["database"] = {"url": house.database}
    moved = await house.cli("db", "move")
    assert moved.status == 0, moved.stderr
    write_plugin(house)
    async with house.app():
        assert await house.ask("cat", "/wish a kite") == "Noted"
    assert house.query("select id, tags, granted from wishes where text = 'a kite'") == [(4, ["gift"], False)]
    types = "select data_type from information_schema.columns where table_name = 'wishes'"
    assert {kind for (kind,) in house.query(types)} == {"bigint", "text", "json", "boolean"}

    assert (await house.cli("people", "erase", "telegram:1002", "--yes")).status == 0
    assert sorted(house.query("select text from wishes")) == [("a kite",), ("marzipan",)]
    with files.read_only(house.home / files.MOVED) as copy:
        assert copy.execute("select text from wishes").fetchall() == [("marzipan",)]


async def test_a_backup_keeps_it(installed, tmp_path):
    assert (await installed.cli("backup", str(tmp_path / "backup.zip"))).status == 0
    execute(installed, "delete from wishes")
    installed.close()
    assert (await installed.cli("restore", str(tmp_path / "backup.zip"), "--replace")).status == 0
    assert installed.query("select text from wishes") == [("a kite",)]


async def test_the_first_load_makes_the_latest_shape_even_from_a_shell_command(house):
    write_plugin(house, ADD_PRICE, "lambda op: 1 / 0", field=PRICE)
    assert (await house.cli("wishes")).stdout == "0\n"
    assert house.query("select price from wishes") == []
    assert house.query("select version from plugin_schemas") == [(2,)]


async def test_steps_are_applied_once_when_two_processes_start_at_once(installed):
    write_plugin(installed, ADD_PRICE, RAISE_PRICE, "lambda op: __import__('time').sleep(1)", field=PRICE)
    both = await asyncio.gather(*(installed.cli("wishes", keep_config=True) for _ in range(2)))
    assert [done.stdout for done in both] == ["1\n", "1\n"], both
    assert installed.query("select text, price from wishes") == [("a kite", 1)]


def test_an_ordinary_start_only_reads(installed):
    statements = load(installed)
    assert len(statements) == 2 and all(statement.startswith("SELECT") for statement in statements)
    shutil.rmtree(installed.home / "plugins")
    assert load(installed) == []


def test_a_failed_step_changes_nothing(installed):
    write_plugin(installed, ADD_PRICE, 'lambda op: op.execute("DELETE FROM nowhere")', field=PRICE)
    with pytest.raises(ConfigError, match=r"wishes\.py.*nowhere"):
        load(installed)
    write_plugin(installed, ADD_PRICE, field=PRICE)
    load(installed)
    assert installed.query("select text, price from wishes") == [("a kite", None)]


def test_an_older_plugin_and_a_change_without_a_step_are_refused(installed):
    write_plugin(installed, field=PRICE)
    with pytest.raises(ConfigError, match="in price: add a step to MIGRATIONS"):
        load(installed)
    write_plugin(installed, ADD_PRICE, field=PRICE)
    load(installed)
    write_plugin(installed)
    with pytest.raises(ConfigError, match=r"has only 0\. Upgrade the plugin"):
        load(installed)


def test_a_later_table_needs_no_step_and_skips_those_that_it_missed(installed):
    later = 'table("order", Wish, flag("granted"))'
    step = ADD_PRICE.replace("wishes", "order")
    write_plugin(installed, ADD_PRICE, step, field=PRICE, more=f"orders = {later}")
    load(installed)
    assert installed.query('select price from "order"') == []


@pytest.mark.parametrize(
    ("declared", "reason"),
    [
        ('"facts", Wish', "facts is taken by Mynah"),
        ('"leases", Wish', "leases is taken by Mynah"),
        ('"word_lists", Wish', "word_lists is taken by Mynah"),
        ('"My wishes", Wish', "lower-case"),
        ('"books", Struct', "must have a key"),
        ('"books", Wish, sa.Column("author", sa.Text)', "must be integers"),
        ('"books", Wish, sa.Column("scope", sa.Integer)', "needs `scope: int`"),
        ('"books", Wish, key=["id", "scope"]', "needs `id: int` as its key"),
    ],
)
def test_a_table_that_could_not_be_looked_after_is_refused(house, declared, reason):
    write_plugin(house, more=f"other = table({declared})")
    with pytest.raises(ConfigError, match=reason):
        load(house)
    assert house.query("select * from plugin_schemas") == []


def test_two_plugins_cannot_share_a_table(installed):
    write_plugin(installed, name="another")
    with pytest.raises(ConfigError, match="wishes is taken by the plugin wishes"):
        load(installed)


def test_its_rows_can_be_the_source_of_a_copy(installed):
    there, gone = provenance.Source("wishes", 1), provenance.Source("wishes", 2)
    with open_store(Config(installed.home)) as store, store.reading() as db:
        assert provenance.still_valid(db, [there, gone]) == [there]


@pytest.mark.sqlite_only
def test_another_home_in_the_same_process_knows_nothing_of_it(installed, tmp_path):
    with open_store(Config(tmp_path / "other")) as store, store.reading() as db:
        assert "wishes" not in {*inspect(db).get_table_names(), *tables_in(db), *all_tables().tables}


def test_the_next_revision_has_a_features_table(tmp_path):
    shutil.copytree(ROOT / "memory", tmp_path / "memory")
    shutil.copytree(ROOT / "bot", tmp_path / "bot")
    (feature := tmp_path / "bot/features/wishes").mkdir()
    (feature / "__init__.py").touch()
    (feature / "tables.py").write_text(
        "from msgspec import defstruct\n"
        "from memory.schema import table\n"
        "wishes = table('wishes', defstruct('Wish', [('id', int), ('scope', int)]))\n"
    )
    subprocess.run([sys.executable, "-m", "memory.migrations", "next", "wishes"], cwd=tmp_path, check=True)
    [revision] = (tmp_path / "memory/migrations/versions").glob("*_wishes.py")
    assert revision.read_text().count("create_table") == 1 and '"wishes_scope"' in revision.read_text()
