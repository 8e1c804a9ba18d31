"""Made-up homes of any size, for the benchmarks that take `[MESSAGES ...] [--keep FOLDER]`.

The history is a year of twenty people's turns. A fifth of it is one session, and the rest are sessions of 100
messages. For each 1,000 messages there is a person, 50 facts and a skill. There is no embedder.
A million messages take some minutes to store: `--keep` uses them again.
"""

import argparse
import itertools
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Connection, insert

from benchmarks.search import sentences
from bot.features.jobs.service import MESSAGE
from memory import people, sessions, transcripts
from memory.inbox import inbox
from memory.knowledge import facts, skills
from memory.models import usage
from memory.store import Store
from memory.transcripts import Entry
from memory.work.jobs import add_run
from scheduler import jobs

YEAR = 365 * 86_400
TURNS = 50  # in a session
HEAVY = 3  # the scope with a fifth of the history


def homes() -> Iterator[Path]:
    """A fresh home for each size that the command line names."""
    parser = argparse.ArgumentParser()
    parser.add_argument("messages", type=int, nargs="*", default=[1000, 100_000])
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    for size in arguments.messages:
        with tempfile.TemporaryDirectory() as scratch:
            filled = (arguments.keep or Path(scratch)) / f"dashboard-{size}" / "mynah.db"
            if not filled.exists():
                filled.parent.mkdir(parents=True)
                with Store.open(filled) as store, store.writing() as db:
                    fill(db, size)
            (home := Path(scratch, "home")).mkdir(mode=0o700)
            shutil.copy2(filled, home)  # its time says that its pages are wiped
            print(f"\n{size:,} messages", flush=True)
            yield home


def fill(db: Connection, size: int) -> None:
    fill_history(db, size)
    numbers = range(20, max(size // 1000, 21))
    others = itertools.cycle([people.add(db, "telegram", f"x{n}", f"Person {n}").scope for n in numbers])
    owners = itertools.cycle([*range(HEAVY, HEAVY + 19), None])
    for text in sentences(size // 25, 9):
        facts.add(db, facts.Fact(scope=next(owners) or next(others), text=text))
    for number, text in enumerate(sentences(size // 1000, 9)):
        content = skills.Content(text, "\n".join(sentences(30, 12)))
        skills.save(db, next(owners) or next(others), f"habit-{number}", content, "learned", score=8)


def fill_history(db: Connection, size: int) -> None:
    now, total = time.time(), size // 2
    scopes = [people.add(db, "telegram", str(number), f"Person {number}").scope for number in range(20)]
    long_session = sessions.start(db, scopes[0], "telegram:long", started=0).id
    for batch, first in enumerate(range(1, total, TURNS)):
        times = {turn: now - YEAR * (1 - turn / (total + TURNS)) for turn in range(first, first + TURNS)}
        long = batch % 5 == 0
        scope = scopes[0 if long else batch // 5 % len(scopes)]
        lane = "telegram:long" if long else f"telegram:{scope}"
        session = long_session if long else sessions.start(db, scope, lane, started=times[first]).id
        texts = iter(sentences(2 * TURNS, 22))
        said = [
            Entry(role=role, text=next(texts), time=at, turn=turn)
            for turn, at in times.items()
            for role in ("user", "assistant")
        ]
        transcripts.append(db, scope, session, said)
        same = {"source": "telegram", "kind": "message", "lane": lane, "address": lane, "state": "done"}
        same |= {"scope": scope, "author": scope, "purpose": "chat", "model": "m", "cost": 0.001}
        same |= {"input": 3000, "output": 90, "cached": 2000}
        rows = [
            same
            | {"id": turn, "source_id": str(turn), "received": at, "finished": at + 1 + turn % 7}
            | {"turn": turn, "time": at, "day": time.strftime("%Y-%m-%d", time.localtime(at))}
            for turn, at in times.items()
        ]
        for table in (inbox, usage.calls):
            db.execute(insert(table), [{key: row[key] for key in row if key in table.c} for row in rows])
    for number, text in enumerate(sentences(size // 100, 9)):
        facts.add(db, facts.Fact(scope=scopes[number % len(scopes)], text=text))
    for number, text in enumerate(sentences(200, 9)):
        scope = scopes[number % len(scopes)]
        content = skills.Content(text, "\n".join(sentences(30, 12)))
        skills.save(db, scopes[0], f"skill-{number % 20}", content, "learned", score=8)
        job = MESSAGE.job(scope=scope, author=scope, text=text, schedule="0 9 29 2 *", zone="UTC")
        jobs.add(db, job, now)
        for run in range(50):
            add_run(db, job, now - run * 86_400, outcome="ok")
