"""Fills a scratch home with what a task is given, and reads back what the home holds."""

import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import Struct
from sqlalchemy import Connection, select

from agent import workspace
from bot.features.evaluation.household import CHANNEL, CHATS, IDS, MEMBERS, Household, address_of
from bot.features.evaluation.times import RUNS_COMPARED, When
from bot.features.jobs.service import MESSAGE
from memory import people, rooms, sessions, transcripts
from memory.identity import nicknames
from memory.knowledge import facts
from memory.transcripts import Entry
from memory.work import jobs, todos
from memory.work.jobs import Job
from scheduler import schedules

Kind = Literal["reminder", "item", "fact", "message", "file"]
WEEK = 7 * 86_400
LONGEST_FILE = 2**20


class Thing(Struct, frozen=True):
    """Something that is stored, or was sent."""

    kind: Kind
    text: str
    place: str = ""  # the chat that it goes to, an item's list, or a file's name
    runs: tuple[datetime, ...] = ()  # a reminder's next ones
    sent: bool = False  # a file that reached the chat

    def __str__(self) -> str:
        times = ", ".join(f"{run:%a %d %b %H:%M}" for run in self.runs[:3]) + ", …" * (len(self.runs) > 3)
        details = "; ".join(filter(None, (self.place, times)))
        return f"{self.kind} {self.text[:200]!r}" + (f" ({details})" if details else "")


class Change(Struct, frozen=True):
    new: list[Thing]
    gone: list[Thing]

    @classmethod
    def between(cls, before: list[Thing], after: list[Thing]) -> "Change":
        old, new = Counter(before), Counter(after)
        return cls(list((new - old).elements()), list((old - new).elements()))


def fill(db: Connection, home: Path, household: Household) -> None:
    task, given, names, zone = household.task, household.task.given, household.names, household.zone
    room = rooms.add(db, CHANNEL, IDS["room"], names["room"])
    scopes = {"room": room.scope}
    for member in MEMBERS:
        scopes[member] = people.add(db, CHANNEL, IDS[member], names[member]).scope
        people.change(db, scopes[member], timezone=zone, direct_chat=IDS[member])
        rooms.sight(db, room.scope, scopes[member], time.time() - 2 * WEEK)
    scope, author, address = scopes[task.chat], scopes["sender"], str(address_of(task.chat))
    now = datetime.now(ZoneInfo(zone))
    for text, when in given.reminders.items():
        job = MESSAGE.job(scope=scope, author=author, text=text, schedule=When(when).schedule(now), zone=zone)
        job.origin = job.address = address
        job.created = time.time() - WEEK
        job.next_run = schedules.stored(job.schedule, zone).after(now.timestamp())
        jobs.add(db, job)
    for name, items in given.lists.items():
        named = todos.add_list(db, todos.List(scope=scope, author=author, text=name, typed=True))
        for text in items:
            todos.add(
                db,
                todos.Todo(scope=scope, author=author, address=address, text=text, list=named.id, typed=True),
            )
    for text in given.facts:
        facts.add(db, facts.Fact(scope=scope, author=author, text=text, origin="command"))
    for text, who in given.nicknames.items():
        nicknames.add(db, nicknames.Nickname(scope=scope, author=author, text=text, meant=(scopes[who],)))
    if given.earlier:
        then = time.time() - WEEK
        said = [
            Entry(role="user", text=t, sender=names["sender"], author=author, time=then)
            for t in given.earlier
        ]
        transcripts.append(db, scope, sessions.start(db, scope, address, started=then).id, said)
        sessions.start(db, scope, address)
    for number, text in enumerate(given.overheard):
        line = rooms.Line(scopes["partner"], names["partner"], text, time=time.time() - 86_400 + number)
        rooms.overhear(db, room.scope, room.address, f"overheard-{number}", line)
    for name, text in given.files.items():
        workspace.write_bytes(home / "workspaces" / str(scope), name, text.encode())


def read(db: Connection, home: Path, household: Household) -> list[Thing]:
    """In every scope, and by what it says, not by its id."""
    zone = ZoneInfo(household.zone)
    things = [_reminder(job, zone) for job in jobs.listed(db, None) if job.next_run]
    for named in db.execute(select(todos.lists)).all():
        things += [Thing("item", item.text, named.text) for item in todos.open_on(db, [named.id])]
    known = db.execute(select(facts.facts.c.text, facts.IS_SHARED).where(facts.CURRENT))
    things += [Thing("fact", text, "shared" if is_shared else "") for text, is_shared in known]
    for chat, message in household.received:
        if chat != household.task.chat:
            things.append(Thing("message", message.page.text, chat))
        elif message.file:
            things.append(_file(message.file, sent=True))
    return [*things, *map(_file, _written(home))]


def _reminder(job: Job, zone: ZoneInfo) -> Thing:
    schedule = schedules.stored(job.schedule, job.zone)
    runs: list[datetime] = []
    run = job.next_run
    while run and len(runs) < RUNS_COMPARED:
        runs.append(datetime.fromtimestamp(run, zone))
        run = schedule.after(run, run)
    chat = CHATS.get(job.address.partition(":")[2].lstrip("~"), job.address)
    return Thing("reminder", job.text, chat, tuple(runs))


def _written(home: Path) -> Iterator[Path]:
    """Without attachments, the tools' hidden files, and links, which could lead out of the home."""
    for path in sorted(home.glob("workspaces/*/**/*")):
        parts = path.relative_to(home).parts
        is_hidden = any(part.startswith(".") or part == "attachments" for part in parts)
        if not is_hidden and path.is_file() and path.resolve() == home.resolve().joinpath(*parts):
            yield path


def _file(path: Path, sent: bool = False) -> Thing:
    with path.open(encoding="utf-8", errors="replace") as file:
        return Thing("file", file.read(LONGEST_FILE), path.name, sent=sent)
