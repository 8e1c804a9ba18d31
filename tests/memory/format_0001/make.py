"""Writes the dumps beside it, with the release that had format 0001. They need not be made again.

    git archive 8130b81 | tar x -C OLD
    cd OLD && pip install '.[dev]' && PYTHONPATH=. python PATH/TO/make.py

People talk to that release through its own test harness. Its storage functions fill the other tables.
The dumps are taken while it is at work, so they hold what a crash would leave.
"""

import asyncio
import json
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

import memory as m
from bot.gateway.pacing import Bucket
from memory.schema import all_tables
from tests.bot.test_people import link
from tests.harness import House
from tests.servers.model import ModelServer, Reply
from tests.servers.postgres import PREFIX, Postgres
from tests.servers.telegram import TelegramServer
from tests.support import until

HERE = Path(__file__).parent
INTERRUPTED = ("eve", "fay", "gus", "hal")


async def talk(house, room):
    async def using(name, text, tool, arguments, room=None):
        house.model.script(Reply(calls=[(tool, arguments)]), Reply("Done."))
        await house.ask(name, text, room=room)

    await using("ann", "I keep bees in Braga", "memory", {"action": "add", "content": "Keeps bees in Braga"})
    await house.ask("ann", "/share The bins go out on Monday")
    await using("ben", "My locker code is zq1111x", "todo", {"add": ["Oil the locker"]})
    await house.ask("ben", "/new")
    await house.ask("ben", "What is my locker code?")
    await house.ask("cat", "我住在北京")
    await link(house, "cat", "zed")
    await house.ask("ben", "/link")
    await house.ask("cat", "/remind in 400d Water the fern")
    await house.platform.say("dan", "May I join?")

    await house.platform.say("ben", "By the way, the gate code is zq2222x", room=room)
    await house.ask("cat", "What is for dinner?", room=room)
    house.model.script(Reply("Sorry to hear of the zq3333x rash."))
    await house.ask("ben", "I have a rash", room=room)
    reply = (await house.platform.shown(room))[-1]
    await house.ask("cat", "Any tips?", room=room, reply_to=reply.id, mention=False)
    await house.ask("ben", "My results", room=room, file=("lab.txt", b"Result: zq4444x"))
    [lab] = house.home.glob("workspaces/*/attachments/*/*lab.txt")
    await using("cat", "Read it again", "read_file", {"path": "/".join(lab.parts[-3:])}, room)
    await using("ben", "Write my CV down", "write_file", {"path": "cv.md", "content": "zq5555x"}, room)
    await using("cat", "Write the menu down", "write_file", {"path": "menu.md", "content": "Risotto"}, room)
    await using("cat", "Find that", "session_search", {"query": "rash"}, room)
    await using("cat", "Read the list", "read_file", {"path": "missing.txt"}, room)
    skill = {"action": "create", "name": "rota", "description": "Make the rota", "text": "1. List people"}
    await using("cat", "Save the rota skill", "use_tool", {"name": "skill_manage", "arguments": skill}, room)
    house.model.script(Reply("Topics: 1. The code zq6666x [1]"))
    await house.ask("ben", "/digest", room=room)


def fill_the_rest(db, chat):
    now = time.time()
    ann, ben = (m.people.find(db, "telegram", number).scope for number in ("1001", "1002"))
    room = m.rooms.find(db, "telegram", chat)
    m.agent_notes.add(db, ann, ann, "keeper", "The hive is by the shed")
    m.audit.record(db, ann, "role", "person 4: member")
    m.banks.extend(db, "mem0", ann, ann, [1], now)
    m.board.add(db, m.board.Task(scope=ann, author=ann, address="", text="Compare bike shops"))
    m.checks.save(db, [m.checks.Check("disk", "Disk space")], now)
    m.checks.tell(db, m.checks.Alert("disk", "telegram:1001", ann))
    m.checks.set_quiet_hours(db, m.scopes.Audience(ann), m.checks.QuietHours(ann, 1320, 420, "UTC"))
    m.claims.offer(db)
    m.compactions.add(db, ann, 1, m.compactions.Round(outcome="failed"))
    m.cursors.save(db, "slack", {"C1": "1.5"})
    m.fact_reviews.advance(db, ann, 1)
    m.hub.publish(db, m.hub.Item(kind="note", name="bins", summary="Bins", text="Monday"), "", ann, ann)
    m.hub.add_token(db, m.hub.Token("t1", "cousins", False, None))
    m.jobs.add_run(db, m.jobs.listed(db, None)[0], now, outcome="missed")
    m.model_facts.save(db, "some-model", {"context": 8000})
    m.posts.add(db, m.posts.Post(scope=ann, address=f"web:{ann}", key="k-0", text="Hello from the web"))
    m.posts.leave_thread(db, ann, "digest", f"api:{ann}/1")
    m.questions.grant(db, ben, ben, "terminal: ls", None, None)
    turn = m.inbox.Turn(source="s", source_id="1", kind="message", lane="l", scope=ann, author=ann, id=1)
    m.questions.add(db, turn, m.questions.Question(key="k", text="Which hive?", options=["Old", "New"]), 1)
    lesson = {"report": "It failed", "lesson": "Look first", "needs_person": False}
    m.reflections.add(db, m.reflections.Reflection(scope=ann, author=ann, time=now, **lesson))
    db.execute(m.rooms.former_chats.insert(), {"channel": "telegram", "chat": "-7", "scope": room.scope})
    m.search.references.save(db, 1, [b"\x01\x02"])
    m.todo_checks.mark(db, ben, now)
    m.questions.grant(db, ben, ben, "send_message: Ann", None, None)
    token = m.tokens.issue(db, ben, "api", "Laptop")
    empty = [name for name, table in all_tables().tables.items() if not db.execute(table.select()).first()]
    assert not empty, empty
    return token


async def interrupt(house):
    """Hal has a reminder, Eve an approval to give, Fay half of an answer, and Gus an unsent reply."""
    await house.ask("hal", "/remind in 400d Feed the cat")
    house.model.script(Reply(calls=[("send_message", {"to": "Hal", "text": "Dinner is at six"})]))
    await house.ask("eve", "Let him know")
    house.model.script(Reply("Half of this is never written.", stall=asyncio.Event()))
    await house.platform.say("fay", "Think it over")
    await until(lambda: house.model.streaming)
    house.model.script(Reply("This was not sent."))
    house.platform.faults["sendmessage"] += [429] * 100
    await house.platform.say("gus", "Are you there?")
    unsent = "select 1 from outbox where finished is null and in_flight_since is null"
    await until(lambda: len(house.platform.faults["sendmessage"]) < 100 and house.query(unsent))


async def make_home(home, database, dump):
    async with ModelServer() as model, TelegramServer(paced=False) as telegram:
        with closing(await House(home, model, telegram, database=database).admit()) as house:
            house.config |= {"jobs": {"timezone": "UTC"}, "skills": {"learn": False}}
            room = await house.room("ann", "ben", "cat")
            users = [await telegram.user(name) for name in ("zed", "dan", *INTERRUPTED)]
            house.config["channels"]["telegram"]["allow"] += users[2:]
            async with house.app() as app:
                await talk(house, room)
                token = await app.store.write(fill_the_rest, room)
                await interrupt(house)
                dump()
    paths = sorted(path for path in home.glob("workspaces/**/*") if path.is_file())
    return {str(path.relative_to(home)): path.read_text() for path in paths} | {"api-token": token}


def dump_sqlite(db):
    """`iterdump` cannot read an FTS5 index, so this copies the tables that are behind it."""
    kinds = {name: kind for _, name, kind, *_ in db.execute("PRAGMA table_list")}
    for name, sql in db.execute("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL").fetchall():
        if kinds.get(name) != "shadow" and name != "sqlite_sequence":
            yield " ".join(sql.split()) + ";"
    for name in sorted(kinds, key=lambda name: (name == "sqlite_sequence", name)):
        if kinds[name] != "virtual" and not name.endswith("_schema"):
            columns = [f'quote("{column[1]}")' for column in db.execute(f"PRAGMA table_info({name})")]
            rows = db.execute(f"SELECT {', '.join(columns)} FROM {name}").fetchall()
            if kinds[name] == "shadow" or name == "sqlite_sequence":
                yield f"DELETE FROM {name};"
            yield from (f"INSERT INTO {name} VALUES ({','.join(row)});" for row in rows)


def save(name, lines):
    (HERE / name).write_text("\n".join(lines).replace(str(Path.cwd()), "/opt/mynah") + "\n")


def save_sqlite(path):
    with closing(sqlite3.connect(path)) as db:
        save("sqlite.sql", dump_sqlite(db))


def save_postgres(url):
    options = ["--no-owner", "--no-comments", "--rows-per-insert=1000"]
    dump = subprocess.check_output([PREFIX / "bin/pg_dump", *options, url], text=True)
    save("postgres.sql", [line for line in dump.splitlines() if line and not line.startswith(("--", "\\"))])


def main():
    all_tables()
    Bucket.delay = lambda *_: 0
    files = {}
    with tempfile.TemporaryDirectory() as scratch, Postgres() as server:
        home, url = Path(scratch, "a"), server.url(server.create())
        files["sqlite"] = asyncio.run(make_home(home, "", lambda: save_sqlite(home / "mynah.db")))
        files["postgres"] = asyncio.run(make_home(Path(scratch, "b"), url, lambda: save_postgres(url)))
    (HERE / "files.json").write_text(json.dumps(files, indent=1) + "\n")


if __name__ == "__main__":
    main()
