import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine

from bot.locks import Locks
from memory import migrations
from memory.knowledge import facts
from memory.migrations import FormatError, revisions
from memory.scopes import OPERATOR
from memory.sqlite import files
from memory.store import Store
from tests.support import ROOT

LATER = """
import sqlalchemy as sa
from alembic import op
revision, down_revision = "9000", {previous!r}
def upgrade():
    op.add_column("facts", sa.Column("colour", sa.Text))
    op.execute({statement!r})
"""


def query(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def schema(path):
    """Each object's definition, in parts, since the order of columns means nothing."""
    rows = query(path, "select name, sql from sqlite_master where tbl_name != 'alembic_version'")
    return {name: sorted(re.split("[(),]", re.sub(r'[\s"]', "", sql or ""))) for name, sql in rows}


@pytest.fixture
def path(tmp_path):
    with Store.open(tmp_path / "mynah.db") as store, store.writing() as db:
        facts.add(db, facts.Fact(scope=OPERATOR, text="The bins go out on Monday"))
    return tmp_path / "mynah.db"


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Makes the code that of a later version, whose revision ends with the given statement."""

    def add(statement):
        folder = shutil.copytree(revisions.FOLDER, tmp_path / "migrations")
        text = LATER.format(previous=migrations.CURRENT, statement=statement)
        (folder / "versions/9000_later.py").write_text(text)
        monkeypatch.setattr(revisions, "FOLDER", folder)
        monkeypatch.setattr(migrations, "CURRENT", "9000")

    return add


def test_the_revisions_describe_the_tables_that_the_code_declares(path, tmp_path):
    engine = create_engine(f"sqlite:///{tmp_path}/migrated.db")
    with engine.begin() as db:
        revisions.upgrade(db, "head")
    engine.dispose()
    assert schema(tmp_path / "migrated.db") == schema(path), "see python -m memory.migrations --help"
    assert ScriptDirectory(str(revisions.FOLDER)).get_current_head() == migrations.CURRENT


def test_an_older_database_is_copied_and_then_upgraded(path, release):
    before = migrations.CURRENT
    release("update facts set colour = 'green'")
    Store.open(path).close()
    Store.open(path).close()
    assert query(path, "select text, colour from facts") == [("The bins go out on Monday", "green")]
    assert files.format_of(path) == "9000"
    [copy] = (path.parent / "backups").iterdir()
    assert files.format_of(copy) == before and "colourTEXT" not in schema(copy)["facts"]
    assert query(copy, "select text from facts") == [("The bins go out on Monday",)]
    assert copy.stat().st_mode & 0o777 == 0o600


def test_no_upgrade_happens_under_a_running_older_version(path, release):
    version, locks = migrations.CURRENT, Locks(path.parent)
    release("select 1")
    locks.take("serve")
    with pytest.raises(FormatError, match="stop that first"):
        Store.open(path)
    assert files.format_of(path) == version
    locks.release()
    Store.open(path).close()


def test_a_failed_upgrade_leaves_the_database_as_it_was(path, release):
    version, before = migrations.CURRENT, schema(path)
    release("update no_such_table set x = 1")
    with pytest.raises(FormatError, match=f"left at format {version}.*no_such_table"):
        Store.open(path)
    assert (files.format_of(path), schema(path)) == (version, before)


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_newer_database_is_refused_untouched_even_after_a_crash(path, journal):
    crash = f"""import os, sqlite3
db = sqlite3.connect({str(path)!r}, isolation_level=None)
db.execute("pragma journal_mode={journal}")
db.execute("update alembic_version set version_num = '9000'")
os._exit(0)"""
    subprocess.run([sys.executable, "-c", crash], check=True)

    def contents():
        return {file: file.read_bytes() for file in path.parent.iterdir() if not file.name.endswith("-shm")}

    before = contents()
    with pytest.raises(FormatError, match="format 9000, from a newer Mynah"):
        Store.open(path)
    assert contents() == before and len(before) == 1 + (journal == "wal")


def test_an_ordinary_start_does_not_import_alembic(tmp_path):
    code = f"""import pathlib, sys
from memory.store import Store
for _ in range(2):
    Store.open(pathlib.Path({str(tmp_path)!r}, "mynah.db")).close()
assert "alembic" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
