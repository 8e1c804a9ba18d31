"""What was deleted is in none of the database's files, whatever was done to its pages before."""

import asyncio
import os
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import text, update

from memory import sessions, transcripts
from memory.sqlite import checkpoints, connections, files, pages
from memory.sqlite.pages import PageFile
from memory.store import MOST_YIELDS, Store
from memory.transcripts import Entry, messages
from tests.support import ROOT

ROUNDS = int(os.environ.get("MYNAH_SCRUB_ROUNDS", "12"))
WORD = re.compile(rb"zq\d{7}x")
# Another process reads, as closing a handle here would drop SQLite's locks.
READ = "import sys; [sys.stdout.buffer.write(open(path, 'rb').read()) for path in sys.argv[1:]]"
CHURNING = """
import asyncio, pathlib, sys
from tests.memory.test_scrub import Churn, Store, connections
connections.LOG_LIMIT, churn = 300_000, Churn(seed := int(sys.argv[2]))
churn.count = seed * 20_000
with Store.open(pathlib.Path(sys.argv[1])) as store:
    while True:
        with store.writing() as db:
            churn.step(db)
        print(flush=True)
        if churn.chance.random() < 0.3:
            asyncio.run(store.scrub())
"""


def words_in_files(store):
    if path := files.file_of(store.engine):
        paths = list(path.parent.glob("mynah.db*"))
    else:
        with store.reading() as db:
            db.exec_driver_sql("checkpoint")
            where = "select current_setting('data_directory'), pg_relation_filepath('inbox')"
            paths = list(Path(*db.execute(text(where)).one()).parent.iterdir())
    stored = subprocess.run([sys.executable, "-c", READ, *paths], capture_output=True, check=True).stdout
    return {word.decode() for word in WORD.findall(stored)}


class Churn:
    """Messages with a word of their own come, grow, shrink and go, which makes SQLite rebuild pages."""

    def __init__(self, seed):
        self.chance, self.words, self.count = random.Random(seed), {}, 0

    def text(self, word):
        return " ".join([word] * self.chance.choice([1, 2, 5, 12, 30, 60, 500]))

    def step(self, db, size=150):
        chance, scope = self.chance, self.chance.randrange(3, 6)
        new = [f"zq{self.count + number:07}x" for number in range(size)]
        self.count += len(new)
        entries = [Entry(role="user", text=self.text(word)) for word in new]
        transcripts.append(db, scope, sessions.start(db, scope, "lane").id, entries)
        self.words |= {entry.id: word for entry, word in zip(entries, new, strict=True)}
        for number in chance.sample(list(self.words), size * 2 // 3):
            db.execute(
                update(messages).where(messages.c.id == number), {"text": self.text(self.words[number])}
            )
        transcripts.erase(db, gone := chance.sample(list(self.words), size * 3 // 5))
        for number in gone:
            del self.words[number]


async def survivors(stores, seed, rounds, between=lambda: None):
    churn, found = Churn(seed), set()
    for _ in range(rounds):
        for _ in range(churn.chance.randrange(1, 4)):
            await churn.chance.choice(stores).write(churn.step)
            between()
        await churn.chance.choice(stores).scrub()
        stored = words_in_files(stores[0])
        found |= stored - set(churn.words.values())
    with stores[0].reading() as db:
        kept = {row.id: row.text.split()[0] for row in db.execute(messages.select())}
    assert kept == churn.words and stored
    return found


@pytest.fixture
def two(tmp_path, monkeypatch):
    """As two processes would have it."""
    monkeypatch.setattr(connections, "LOG_LIMIT", 500_000)
    monkeypatch.setattr(checkpoints, "SURVEY_STEP", 100)
    with Store.open(tmp_path / "mynah.db") as first, Store.open(tmp_path / "mynah.db") as second:
        yield first, second
        assert not files.damage(tmp_path / "mynah.db")


@pytest.mark.parametrize("seed", range(2))
async def test_no_stale_copy_of_a_deleted_row_survives(two, seed):
    assert not await survivors(two, seed, ROUNDS)


@pytest.mark.slow
async def test_nor_if_another_program_checkpoints(two, tmp_path):
    with closing(sqlite3.connect(tmp_path / "mynah.db")) as other:
        assert not await survivors(two, 0, ROUNDS, lambda: other.execute("pragma wal_checkpoint(truncate)"))


@pytest.mark.slow
async def test_copies_do_survive_if_pages_are_not_wiped(two, monkeypatch):
    monkeypatch.setattr(PageFile, "wipe", lambda *_: None)
    assert await survivors(two, 0, 12)


async def test_a_scrub_looks_only_at_the_pages_that_were_written_since_the_last(tmp_path, monkeypatch):
    churn = Churn(0)
    with Store.open(tmp_path / "mynah.db") as store:
        for _ in range(20):
            await store.write(churn.step)
        await store.scrub()
    looked_at, wipe = [], PageFile.wipe
    monkeypatch.setattr(PageFile, "wipe", lambda file, pages: (looked_at.extend(pages), wipe(file, pages)))
    with Store.open(tmp_path / "mynah.db") as store:
        await store.write(transcripts.erase, [min(churn.words)])
        await store.scrub()
        assert churn.words[min(churn.words)] not in words_in_files(store)
    assert len(looked_at) < 40 and (tmp_path / "mynah.db").stat().st_size > 500 * 4096


@pytest.mark.parametrize("writer", [0, 1])
async def test_a_long_write_stands_back_for_other_writers_but_not_for_ever(two, monkeypatch, writer):
    order = []

    async def pause(_):
        await two[writer].write(sessions.start, 3, "lane")
        order.append("other")

    def step(db):
        order.append("step")
        return order.count("step") < 3

    monkeypatch.setattr(asyncio, "sleep", pause)
    await two[0].write_in_steps(step)
    assert order == ["step", *["other"] * (MOST_YIELDS + 1)] * 2 + ["step"]


@pytest.mark.slow
async def test_processes_that_are_killed_while_they_write_and_scrub_do_no_harm(tmp_path):
    chance, path = random.Random(0), tmp_path / "mynah.db"
    Store.open(path).close()
    for number in range(ROUNDS // 6):
        commands = [[sys.executable, "-c", CHURNING, path, str(2 * number + which)] for which in range(2)]
        running = [subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) for command in commands]
        for process in running:
            with process:
                process.stdout.readline()
                await asyncio.sleep(chance.random() / 3)
                assert process.poll() is None
                process.kill()
    with Store.open(path) as store:
        await store.resume_scrub()
        with store.reading() as db:
            kept = {row.text.split()[0] for row in db.execute(messages.select())}
        assert words_in_files(store) == kept
    assert not files.damage(path)


def is_locked(path):
    """Whether another process finds that this one has the database open."""
    leaving = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute('pragma journal_mode=delete')"
    return b"locked" in subprocess.run([sys.executable, "-c", leaving, path], capture_output=True).stderr


@pytest.mark.parametrize("own", [False, True])
def test_closing_a_store_leaves_the_locks_of_a_connection_that_is_still_open(tmp_path, own):
    store = Store.open(path := tmp_path / "mynah.db")
    with store.reading() if own else files.looking_at(path) as db:
        db.execute(messages.select()).all()
        store.close()
        assert is_locked(path)


@pytest.mark.parametrize(("size", "vacuum"), [(512, "full"), (1024, "incremental"), (65536, "none")])
async def test_other_page_sizes_and_pointer_maps_with_a_backup_going_on(tmp_path, size, vacuum):
    with closing(sqlite3.connect(path := tmp_path / "mynah.db")) as db:
        db.executescript(f"pragma page_size={size}; pragma auto_vacuum={vacuum}; create table first (a)")

    def back_up():
        files.snapshot(path, copy := tmp_path / "copy")
        assert not files.damage(copy)
        copy.unlink()

    with Store.open(path) as store:
        surviving = asyncio.create_task(survivors([store], 0, 3))
        while not surviving.done():
            await asyncio.to_thread(back_up)
            await asyncio.sleep(0.05)
        assert not await surviving
    assert not files.damage(path)


@pytest.mark.parametrize("fault", ["", "reserved bytes", "too many pages", "moved", "damaged page"])
def test_a_page_is_left_alone_where_wiping_could_do_harm(tmp_path, monkeypatch, fault):
    with closing(sqlite3.connect(path := tmp_path / "other.db")) as db:
        db.executescript("pragma journal_mode=wal; create table a (b); insert into a values ('row')")
    with closing(PageFile(path)) as file:
        os.pwrite(file.handle, b"stale", 4096 + 100)
        if fault == "reserved bytes":
            os.pwrite(file.handle, b"\x08", 20)
        elif fault == "too many pages":
            monkeypatch.setattr(pages, "MOST_PAGES", 1)
        elif fault == "moved":
            path.rename(tmp_path / "elsewhere")
            path.touch()
        elif fault == "damaged page":
            os.pwrite(file.handle, (4096).to_bytes(2), 4096 + 5)  # its one cell now lies in the gap
        file.wipe([1, 2])
        page = os.pread(file.handle, 4096, 4096)
    assert b"row" in page and (b"stale" in page) == bool(fault)
