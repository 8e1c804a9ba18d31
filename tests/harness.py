"""A home with a scripted model and a Telegram server, run in this process or as a real `mynah`.

async def test_something(house):
    house.model.script(Reply(calls=[("todo", {"add": ["milk"]})]), Reply("Noted."))
    async with house.app():  # or `house.serve()`, for a real process that can be killed
        assert await house.ask("ann", "Put milk on the list") == "Noted."

Ann is an admin, Ben and Cat are members, and anybody else is a stranger.
"""

import asyncio
import os
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from sqlalchemy import text as sql

from bot.app import App
from bot.cluster.node import SERVICES, Node
from bot.config import Config
from bot.storage import open_postgres, open_store
from tests.support import ROOT, until

KEPT_VARIABLES = ("PATH", "HOME", "LANG", "HF_", "XDG_", "SSL_", "REQUESTS_CA", "TMPDIR")


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str


class House:
    def __init__(self, home: Path, model, *platforms, database=""):
        self.database = database  # a PostgreSQL URL
        self.home, self.model, self.platforms = home, model, platforms
        self.platform = platforms[0] if platforms else None
        # Change this before `app`, `serve` or `cli`, each of which writes it out.
        self.config = {
            "model": model.settings(),
            "memory": {"embedder": "none"},
            "chat": {"messages_per_minute": 100_000},
            "channels": {},
        }
        if database:
            self.config["database"] = {"url": database}
        self.env = {name: value for name, value in os.environ.items() if name.startswith(KEPT_VARIABLES)}
        self.env |= {"MYNAH_HOME": str(home), "PYTHONPATH": str(ROOT), "TZ": "UTC"}
        self.env["GIT_ALLOW_PROTOCOL"] = "file:http"  # so that no test fetches the default skill hubs
        self.process = self._store = None
        home.mkdir(exist_ok=True)

    async def admit(self):
        for platform in self.platforms:
            ann, ben, cat = [await platform.user(name) for name in ("ann", "ben", "cat")]
            access = {"admins": [ann], "allow": [ben, cat], "rooms": []}
            self.config["channels"][platform.name] = platform.settings() | access
        return self

    async def room(self, *names, on=None):
        """An allowed room. Make it before Mynah starts."""
        platform = on or self.platform
        room = await platform.room(*names)
        self.config["channels"][platform.name]["rooms"].append(room)
        return room

    def write_config(self):
        (self.home / "config.toml").write_text(tomlkit.dumps(self.config))

    @asynccontextmanager
    async def app(self, prepare=None, services=False):
        """Serve within the test's own process. `prepare(app)` may add tools and hooks first."""
        self.write_config()
        config = Config(self.home)
        config.env = {name: value for name, value in config.env.items() if not name.endswith("_API_KEY")}
        async with App.open(config) as app:
            if prepare:
                prepare(app)
            if self.database:
                node = Node(app, serving=True)
                node.services = node.services if services else []
                async with node.running():
                    await until(lambda: all(map(node.holds, [SERVICES, *config.channels])))
                    yield app
                return
            for name in config.channels:
                app.connect(config.connect(name))
            await app.start(lambda *_: True, lambda _: True, app.services if services else [])
            yield app

    @asynccontextmanager
    async def serve(self):
        await self.start()
        try:
            yield self
        finally:
            await self.kill()
            print(self.log)

    async def start(self):
        self.write_config()
        if self.database:  # spares the wait for the last process's heartbeat to age
            self.query("delete from procrastinate_workers returning id")
        with (self.home.parent / "serve.log").open("ab") as log:
            self.process = await self.spawn("serve", stdin=asyncio.subprocess.DEVNULL, stdout=log, stderr=log)

    async def kill(self):
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()

    async def restart(self):
        await self.kill()
        await self.start()

    @property
    def log(self):
        return (self.home.parent / "serve.log").read_text()

    async def spawn(self, *arguments, **streams):
        command = [sys.executable, "-m", "bot", *map(str, arguments)]
        return await asyncio.create_subprocess_exec(*command, env=self.env, cwd=self.home.parent, **streams)

    async def cli(self, *arguments, stdin="", keep_config=False):
        if not keep_config:
            self.write_config()
        pipe = asyncio.subprocess.PIPE
        process = await self.spawn(*arguments, stdin=pipe, stdout=pipe, stderr=pipe)
        stdout, stderr = await process.communicate(stdin.encode())
        return Finished(process.returncode, stdout.decode(), stderr.decode())

    async def texts(self, name=None, *, room=None, on=None):
        """The bot's standing messages in a room, or in its direct chat with `name`."""
        platform = on or self.platform
        return [shown.text for shown in await platform.shown(room or await platform.direct_chat(name))]

    async def ask(self, name, text, *, room=None, on=None, **options):
        """Write to Mynah, wait until it has nothing left to do for that, and return what it wrote."""
        before = len(await self.texts(name, room=room, on=on))
        options.setdefault("mention", bool(room) and not text.startswith("/"))
        await (on or self.platform).say(name, text, room=room, **options)

        async def answered():
            new = (await self.texts(name, room=room, on=on))[before:]
            return new and self.is_quiet()

        await until(answered)
        return "\n".join((await self.texts(name, room=room, on=on))[before:])

    async def ask_meanwhile(self, name, text):
        """Like `ask`, while other turns are kept from ending."""
        before = len(await self.texts(name))
        await self.platform.say(name, text)

        async def answer():
            return (await self.texts(name))[before:]

        return (await until(answer))[0]

    def is_quiet(self):
        """No person's turn is unfinished, but for those that wait for an answer, and nothing is unsent."""
        asking = "select turn from questions where answer is null"
        turns = f"select 1 from inbox where finished is null and address != '' and id not in ({asking})"
        letters = "select 1 from outbox where finished is null and address not like 'terminal:%'"
        return not self.query(f"{turns} and kind in ('message', 'command') union all {letters}")

    def query(self, statement, **parameters):
        self._store = self._store or (
            open_postgres(self.database) if self.database else open_store(Config(self.home))
        )
        with self._store.reading() as db:
            return db.execute(sql(statement), parameters).all()

    def folders(self):
        """Where anything is stored, but for PostgreSQL's write-ahead log."""
        if not self.database:
            return [self.home]
        with self._store.reading() as db:
            db.exec_driver_sql("checkpoint")
        where = "select current_setting('data_directory'), pg_relation_filepath('inbox')"
        return [self.home, Path(*self.query(where)[0]).parent]

    def close(self):
        if self._store:
            self._store.close()
            self._store = None
