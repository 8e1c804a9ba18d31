"""A command that copies people's data is killed half-way."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from sqlalchemy import create_engine

from memory import scratch
from memory.knowledge import facts
from memory.migrations import revisions
from memory.scopes import OPERATOR
from memory.store import Store
from tests.bot.operations.helpers import query, run
from tests.support import ROOT

KILLED_AFTER = """
import importlib, os, sys
module, _, name = sys.argv.pop(1).rpartition(".")
function = getattr(module := importlib.import_module(module), name)
setattr(module, name, lambda *args, **kwargs: (function(*args, **kwargs), os.kill(os.getpid(), 9)))
from bot.cli import mynah
mynah()
"""


def kill_after(function, home, *arguments):
    (temporary := home.parent / "tmp").mkdir(exist_ok=True)
    env = os.environ | {"MYNAH_HOME": str(home), "TMPDIR": str(temporary)}
    command = [sys.executable, "-c", KILLED_AFTER, function, *map(str, arguments)]
    assert subprocess.run(command, env=env, cwd=ROOT, check=False).returncode == -signal.SIGKILL


def leftovers(tmp_path):
    return list(tmp_path.rglob(f"{scratch.PREFIX}*"))


@pytest.fixture
def home(tmp_path):
    (home := tmp_path / "home").mkdir()
    with Store.open(home / "mynah.db") as store, store.writing() as db:
        facts.add(db, facts.Fact(scope=OPERATOR, text="The bins go out on Monday"))
    (home / "workspaces/2/locked").mkdir(parents=True)
    (home / "workspaces/2/locked/file").touch()
    (home / "workspaces/2/locked").chmod(0o500)
    assert run(home, "backup", tmp_path / "copy.zip").status == 0
    return home


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("memory.sqlite.files.snapshot", "backup"),
        ("memory.sqlite.files.snapshot", "backup {0}/other-disk"),
        ("bot.features.backups.service._unpack", "restore {0}/copy.zip --check"),
        ("bot.features.backups.service._unpack", "restore {0}/copy.zip --replace"),
        ("bot.features.importers.reading._copy_at_rest", "import hermes {0}/hermes"),
    ],
)
def test_the_next_command_deletes_what_a_killed_one_left(home, tmp_path, function, arguments):
    (tmp_path / "hermes").mkdir()
    (tmp_path / "hermes/config.yaml").write_text("{}")
    with closing(sqlite3.connect(tmp_path / "hermes/state.db")) as db:
        db.execute("create table other (x)")
    kill_after(function, home, *arguments.format(tmp_path).split())
    assert leftovers(tmp_path)
    assert "Monday" in run(home, "memory", "list").stdout
    assert not leftovers(tmp_path)


def test_a_folder_that_is_in_use_is_left_alone(home):
    with scratch.folder(home) as folder:
        scratch.sweep(home)
        assert folder.exists()
    assert not folder.exists()


def test_a_half_restored_home_is_not_used_and_the_same_command_completes_it(home, tmp_path):
    restoring = ("restore", tmp_path / "copy.zip", "--replace")
    kill_after("tempfile.mkdtemp", home, *restoring)
    assert "--replace` again" in run(home, "memory", "list").stderr
    assert run(home, *restoring).status == 0
    assert "Monday" in run(home, "memory", "list").stdout and not leftovers(tmp_path)


def test_a_killed_upgrade_leaves_no_partial_copy_and_the_way_back_has_numbers_of_its_own(tmp_path):
    (home := tmp_path / "home").mkdir()
    engine = create_engine(f"sqlite:///{home}/mynah.db")
    with engine.begin() as db:
        revisions.upgrade(db, "0001")
        db.exec_driver_sql("insert into scopes (kind) values ('shared'), ('person')")
    engine.dispose()
    kill_after("memory.sqlite.files.snapshot", home, "memory", "list")
    assert run(home, "memory", "list").status == 0
    [copy] = (home / "backups").iterdir()
    with closing(sqlite3.connect(copy)) as older:
        [(newcomer,)] = older.execute("insert into scopes (kind) values ('person') returning id")
    assert newcomer > 1_000_000 > query(home, "select max(id) from scopes")[0][0]
