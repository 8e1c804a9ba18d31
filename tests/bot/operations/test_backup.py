import asyncio
import itertools
import json
import os
import random
import sqlite3
import time
import zipfile
from contextlib import closing

import pytest

from bot.errors import UserError
from bot.features.backups import service as backups
from bot.features.retention.service import expire
from memory.knowledge import facts
from memory.scopes import OPERATOR
from memory.sqlite import files as sqlite_files
from memory.store import Store
from tests.bot.operations.helpers import query, run, tree
from tests.servers.model import Reply
from tests.support import until


@pytest.fixture
def home(tmp_path):
    (home := tmp_path / "old").mkdir()
    with Store.open(home / "mynah.db") as store, store.writing() as db:
        facts.add(db, facts.Fact(scope=OPERATOR, text="The bins go out on Monday"))
    (home / "config.toml").write_text("not even = [valid")
    (home / ".env").write_text("KEY=secret\n")
    (work := home / "workspaces/3").mkdir(parents=True)
    (work / "empty").mkdir(0o500)
    (work / "run me\n.sh").write_text("echo hi")
    (work / "run me\n.sh").chmod(0o750)
    (work / os.fsdecode(b"caf\xe9")).write_text("Latin-1")
    (tmp_path / "outside").write_text("not ours")
    (work / "link").symlink_to(tmp_path / "outside")
    return home


def backup_of(home):
    done = run(home, "backup", home.parent / "copy.zip")
    assert (done.status, done.stderr) == (0, "")
    return home.parent / "copy.zip"


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        tables = db.execute("select name from sqlite_master where type = 'table' and rootpage").fetchall()
        return {name: db.execute(f"select * from {name}").fetchall() for (name,) in tables}


def test_a_home_comes_back_the_same(home, tmp_path):
    with closing(sqlite3.connect(keys := home / "keys.db")) as db:
        db.execute("create table keys as select 1")
    (home / "channels/matrix").mkdir(parents=True)
    keys.rename(home / "channels/matrix/keys.db")
    archive, new = backup_of(home), tmp_path / "new"
    assert archive.stat().st_mode & 0o777 == 0o600
    assert "is whole" in run(new, "restore", archive, "--check").stdout and not new.exists()
    assert run(new, "restore", archive).status == 0

    def files(folder):
        return {name: held for name, held in tree(folder).items() if ".db" not in name and name[:3] != "run"}

    assert files(new) == files(home) and new.stat().st_mode & 0o777 == 0o700
    assert (new / ".env").stat().st_mtime == pytest.approx((home / ".env").stat().st_mtime, abs=0.001)
    for name in ("mynah.db", "channels/matrix/keys.db"):
        assert dump(new / name) == dump(home / name)
    assert "exists" in run(home, "backup", archive).stderr


def test_restoring_overwrites_nothing(home):
    archive = backup_of(home)
    (home / ".env").write_text("KEY=newer\n")
    assert "--replace" in run(home, "restore", archive).stderr
    assert run(home, "restore", archive, "--replace").status == 0
    [aside] = (home / "backups").iterdir()
    assert [(folder / ".env").read_text() for folder in (home, aside)] == ["KEY=secret\n", "KEY=newer\n"]


def test_a_damaged_backup_is_refused_and_changes_nothing(home, tmp_path):
    whole, chance = backup_of(home).read_bytes(), random.Random(1)
    backups.restore(tmp_path / "copy.zip", tmp_path / "good", False)
    before, refused = tree(home), 0
    cut = [whole[:size] for size in (0, 10, len(whole) // 2, len(whole) - 30)]
    places = chance.sample(range(len(whole)), 15) + chance.sample(range(len(whole) - 700, len(whole)), 45)
    flipped = [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in places]
    for number, damaged in enumerate(cut + flipped):
        (tmp_path / "bad.zip").write_bytes(damaged)
        try:
            backups.restore(tmp_path / "bad.zip", new := tmp_path / f"new{number}", False)
        except UserError as error:
            refused += 1
            assert "damaged" in str(error) or "not free" in str(error)
            assert not new.exists()
            with pytest.raises(UserError):
                backups.restore(tmp_path / "bad.zip", home, True)
        else:  # the byte meant nothing
            assert tree(new) == tree(tmp_path / "good")
    assert refused > 25 and tree(home) == before


@pytest.mark.parametrize("path", ["../outside", "/outside", "workspaces/3/link/inside", "workspaces/.."])
def test_a_backup_cannot_write_outside_the_home(home, tmp_path, path):
    with zipfile.ZipFile(backup_of(home)) as good, zipfile.ZipFile(tmp_path / "bad.zip", "w") as bad:
        manifest = json.loads(good.read(backups.MANIFEST))
        manifest["items"].append({"path": path, "kind": "folder", "mode": 0o700, "modified": 0})
        for name in good.namelist():
            bad.writestr(name, json.dumps(manifest) if name == backups.MANIFEST else good.read(name))
    assert "has a file with the path" in run(tmp_path / "new", "restore", tmp_path / "bad.zip").stderr


def test_a_damaged_database_gives_no_backup_and_a_newer_one_is_not_restored(home, tmp_path):
    with closing(sqlite3.connect(home / "mynah.db")) as db, db:
        db.execute("update alembic_version set version_num = '9000'")
    assert "newer Mynah" in run(tmp_path / "new", "restore", backup_of(home)).stderr
    with (home / "mynah.db").open("r+b") as file:
        file.seek(4096 * 3)
        file.write(b"\xff" * 4096)
    assert "no backup was made" in run(home, "backup").stderr and not any((home / "backups").iterdir())


async def test_a_backup_taken_under_load_is_one_moment_of_the_running_bot(house, tmp_path):
    async def chatter(name):
        for number in itertools.count():
            await house.platform.say(name, f"{name} says {number}")
            await asyncio.sleep(0.02)

    async with house.serve():
        talkers = [asyncio.create_task(chatter(name)) for name in ("ann", "ben", "cat")]
        await until(lambda: len(house.query("select id from messages")) > 20)
        taken = await house.cli("backup")
        stored = len(house.query("select id from messages"))
        await until(lambda: len(house.query("select id from messages")) > stored)
        for talker in talkers:
            talker.cancel()
        assert taken.status == 0, taken.stderr
        assert "stop it first" in run(house.home, "restore", taken.stdout.strip(), "--replace").stderr
    new = tmp_path / "new"
    assert run(new, "restore", taken.stdout.strip()).status == 0
    said = "select * from messages order by id"
    restored, live = query(new, said), query(house.home, said)
    assert 20 < len(restored) < len(live) and restored == live[: len(restored)]
    assert not sqlite_files.damage(new / "mynah.db")
    assert query(new, "select count(*) from search_documents where kind = 'message'") == [(len(restored),)]
    unanswered = (
        "select id from inbox where kind = 'message' and state = 'done' except select turn from outbox"
    )
    assert query(new, unanswered) == []


async def test_retention_takes_old_messages_their_index_and_files_and_is_off_by_default(house):
    house.model.script(Reply(calls=[("todo", {"add": ["milk"]})]), Reply("Noted."))
    async with house.app() as app:
        assert not any("expire" in repr(service) for service in app.services)
        await house.ask("ann", "The password is xylophonist")
        await house.ask("ann", "/new")
        cut = time.time()
        await house.ask("ann", "Now about zeppelins")
        old = [
            "files/3/3/photo.png",
            "workspaces/3/attachments/3/a.pdf",
            "workspaces/3/essay.md",
            "elsewhere/x",
        ]
        for path in [house.home / name for name in (*old, "files/3/3/new.png")]:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            os.utime(path, (cut + 5, cut + 5) if path.stem == "new" else (0, 0))
        (house.home / "workspaces/3/.results").symlink_to(house.home / "elsewhere")
        await expire(app, cut)
        assert [row.role for row in house.query("select role from messages")] == ["user", "assistant"]
        assert len(house.query("select 1 from search_documents where kind = 'message'")) == 2
        assert [(house.home / name).exists() for name in old] == [False, False, True, True]
        assert (house.home / "files/3/3/new.png").exists()
        assert await house.ask("ann", "Still there?") and house.model.rejected == []
    house.close()
    assert not any(b"xylophon" in file.read_bytes() for file in house.home.glob("mynah.db*"))


async def test_retention_runs_by_itself_once_it_is_configured(house, tmp_path):
    lines = [
        {"id": n, "sender": "Ann", "time": time.time() - n * 86400, "text": f"{n} days"} for n in (29, 32)
    ]
    (tmp_path / "old.jsonl").write_text("\n".join(map(json.dumps, lines)))
    house.config["retention"] = {"days": 30}
    house.write_config()
    await asyncio.to_thread(run, house.home, "import", "transcripts", tmp_path / "old.jsonl")
    async with house.app(services=True):
        await until(lambda: house.query("select text from messages") == [("29 days",)])
