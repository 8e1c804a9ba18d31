"""Times every command of the shell, each as a process of its own, and names any that it has missed.

    python -m benchmarks.operations [MESSAGES ...] [--keep FOLDER]

The homes are those of `benchmarks._homes`. Each import brings a tenth as many messages as the home has.
A command that keeps running is timed until it is ready.
"""

import asyncio
import json
import resource
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

import click
from sqlalchemy import Connection

from benchmarks._homes import HEAVY, homes
from benchmarks.search import sentences
from bot.cli import mynah
from memory import sessions, transcripts
from memory.knowledge import skills
from memory.store import Store
from memory.transcripts import Entry
from tests.bot.operations import old_homes
from tests.harness import House
from tests.servers.model import ModelServer, messages_of, text_of
from tests.servers.postgres import PREFIX, Postgres
from tests.servers.telegram import TelegramServer
from tests.support import has_feature, until

SYSTEMCTL = ("service install", "service uninstall")  # they take what systemctl takes, and change the machine
WHILE_SERVING = ["status", "dashboard --no-open"]
INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "a", "version": "1"},
    },
}
STDIN = {"chat": "Hello\n", "mcp serve": json.dumps(INITIALIZE) + "\n"}
# In this order, since some use what an earlier one made. They run beside the home, in its parent.
COMMANDS = """
--help
completion bash
service print
setup --unattended
doctor
ask {words}
chat
batch prompts.txt --tools ''
search {words}
why
why telegram:nobody
usage
usage --by person --days 365
people
people list --json
people pair
people role 5 guest
people block 5
people unblock 5
people room telegram:{room} --allow
people rooms
people audit
people export 4 export.zip
tokens add
tokens list
tokens revoke 1
jobs add --schedule @daily --message Stretch
jobs next --schedule @daily
jobs list
jobs history 1
jobs run 1
jobs pause 1
jobs resume 1
jobs delete 1
memory list
memory edit 1 Changed
memory forget 2
memory export facts --of telegram:0
memory import facts
skills list
skills history skill-0
skills rollback skill-0
skills search water
skills install water-plants
skills evolve skill-1 --max-calls 50
hub token add cottage
hub token list
hub token revoke cottage
hub publish skill water-plants
hub search water
hub show 1
hub install 1 --replace
hub withdraw 1
mcp serve
import transcripts chats.jsonl
import hermes hermes --dry-run
import hermes hermes
import hermes hermes --start-jobs
import openclaw openclaw
people erase 6 --yes
backup backup.zip
restore backup.zip --check
restore backup.zip --replace
db accept
"""


def every_command(group: click.Group = mynah, path: str = "") -> Iterator[str]:
    for name in group.list_commands(context := click.Context(group)):
        command = group.get_command(context, name)
        yield from (
            every_command(command, f"{path}{name} ") if isinstance(command, click.Group) else [path + name]
        )


def write_inputs(folder: Path, count: int) -> None:
    texts = sentences(count, 25)
    old_homes.hermes(folder / "hermes", [("dm", "user", text, 1, 0) for text in texts])
    old_homes.openclaw(folder / "openclaw")
    events = (
        json.loads(old_homes.event(0, "user", text, "1002")) | {"id": n} for n, text in enumerate(texts)
    )
    lines = ({"id": n, "sender": "Ann", "time": n, "text": text} for n, text in enumerate(texts))
    files = {
        "openclaw/agents/main/sessions/old.jsonl": "\n".join(map(json.dumps, events)),
        "chats.jsonl": "\n".join(map(json.dumps, lines)),
        "prompts.txt": "\n".join(sentences(100, 12)),
        "hub/water-plants/SKILL.md": old_homes.SKILL.format("water-plants"),
    }
    old_homes.write(folder, files)
    for step in ("init", "add .", "-c user.name=a -c user.email=a@example.org commit -m Skills"):
        subprocess.run(["git", *step.split()], cwd=folder / "hub", check=True, capture_output=True)


def record_tasks(db: Connection) -> None:
    """What `skills evolve` learns from."""
    [skill] = skills.listing(db, [HEAVY], ["skill-1"])
    session = sessions.start(db, HEAVY, "telegram:tasks").id
    for turn, text in enumerate(sentences(6, 12), 1):
        said = [Entry(role=role, text=text, turn=turn, author=HEAVY) for role in ("user", "assistant")]
        transcripts.append(db, HEAVY, session, said)
        skills.record_task(db, skill.id, skill.number, "used", skills.Task(HEAVY, HEAVY, session, turn))


def respond(body: dict) -> str:
    grading = text_of(messages_of(body)[0]).startswith("You grade")
    return '{"score": 5, "feedback": "Fair."}' if grading else "```\nDo it so.\n```"


class Shell:
    def __init__(self, house: House, room: str) -> None:
        self.house, self.room, self.timed_so_far = house, room, []

    @asynccontextmanager
    async def timing(self, line: str):
        began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        yield
        after = resource.getrusage(resource.RUSAGE_CHILDREN)  # it counts only those that have ended
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        print(
            f"{line:46}{time.perf_counter() - began:8.2f}", f"{cpu:8.2f}" if cpu > 0.001 else "", flush=True
        )
        self.timed_so_far.append(line)

    async def run(self, line: str) -> None:
        arguments = shlex.split(line.format(words=sentences(1, 6)[0], room=self.room))
        async with self.timing(line):
            done = await self.house.cli(*arguments, stdin=STDIN.get(line, ""), keep_config=True)
        assert done.status == 0, done

    @asynccontextmanager
    async def running(self, line: str, ready: str):
        async with self.timing(line):
            process = await self.house.spawn(*line.split(), stderr=asyncio.subprocess.PIPE)
            while ready not in (said := (await process.stderr.readline()).decode()):
                assert said, f"`mynah {line}` has ended"
        try:
            yield
        finally:
            process.terminate()
            await process.communicate()


async def measure(house: House) -> None:
    shell, folder = Shell(house, await house.platform.room("ann")), house.home.parent
    house.config["dashboard"] = {"port": 0}
    if has_feature("hub"):
        house.config["hub"] = {"secret": "s" * 32}
    house.config |= {"skills": {"hubs": [(folder / "hub").as_uri()]}, "sandbox": {"backend": "host"}}
    house.config["budget"] = {"install_tokens": 10**12, "person_tokens": 10**12}
    house.write_config()
    with Store.open(house.home / "mynah.db") as store, store.writing() as db:
        record_tasks(db)
        write_inputs(folder, db.exec_driver_sql("select max(id) / 10 from messages").scalar_one())
    print(f"{'seconds':46}{'wall':>8}{'CPU':>9}")
    absent = [
        command for command, feature in (("hub", "hub"), ("batch", "batches")) if not has_feature(feature)
    ]
    for line in COMMANDS.strip().splitlines():
        if line.split()[0] not in absent:
            await shell.run(line)
    async with shell.running("serve", ready="telegram is receiving"):
        await until((house.home / "run" / "dashboard").exists)
        await until((house.home / "run" / "status.json").exists)
        for line in WHILE_SERVING:
            await shell.run(line)
    if PREFIX.exists():
        with Postgres() as postgres:
            house.config["database"] = {"url": postgres.url(postgres.create())}
            house.write_config()
            await shell.run("db move")
            async with shell.running("worker", ready="joined the cluster"):
                pass
    timed = [*shell.timed_so_far, *SYSTEMCTL]
    missed = [name for name in every_command() if not any(line.startswith(name) for line in timed)]
    print("Not timed:", ", ".join([*SYSTEMCTL, *missed]))


async def main(home: Path) -> None:
    async with ModelServer() as model, TelegramServer(paced=False) as telegram:
        model.respond = respond
        with closing(await House(home, model, telegram).admit()) as house:
            await measure(house)


if __name__ == "__main__":
    for home in homes():
        asyncio.run(main(home))
