"""The everyday features through each interface, in a small home and a large one.

    python -m benchmarks.features [ITEMS ...] [--only PATTERN]

With 10,000 items on one person's lists, a home has as many jobs and model calls, 500 people, 1,000 shared
facts, 500 canvases, a ten-year calendar of 20,000 events, and a document of 500 pages. There is no embedder.
Each figure is a median of three. CPU includes the local servers, but no child process. The stall is the most
CPU time that the event loop spent without a break. Mail and CalDAV are in `benchmarks.connections`.
"""

import argparse
import asyncio
import gc
import os
import re
import statistics
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import uvloop
from sqlalchemy import insert

from benchmarks.search import sentences
from benchmarks.tools import watch
from bot.features.canvas.tables import canvases
from bot.features.jobs.service import MESSAGE
from bot.gateway.pacing import Bucket
from memory import people
from memory.identity import nicknames, tokens
from memory.knowledge import facts
from memory.models import usage
from memory.scopes import OPERATOR, SHARED
from memory.work import todos
from scheduler import jobs
from tests.bot.app.members import signed_in
from tests.bot.connections.support import event
from tests.bot.web.conftest import serving
from tests.harness import House
from tests.sample_files import pdf, saved
from tests.servers.model import ModelServer, Reply
from tests.servers.radicale import document
from tests.servers.site import free_port, running_site
from tests.servers.telegram import TelegramServer
from tests.workbench import require_workbench

REPEATS = 3
ON_A_LIST, JOBS_IN_A_CHAT = 190, 180  # just below the limits
CHART = "python3 -c \"import matplotlib.pyplot as p; p.plot([1, 3, 2]); p.savefig('a.png')\""
# In each, {n} is the number of the repeat.
COMMANDS = """
/list|/list list0|/list list0 add jam{n}|/list done jam{n}
/list list0 undo|/list list0 assign thing0x{n} to Cat
/remind in 2h stretch|/remind Cat to feed the fish tomorrow 8:00|/jobs|/jobs move 1 thursday
/nickname|/nickname pal{n} = Cat|/people|/whoami|/language|/rules|/tools Cat
/share The shed has lock{n}|/unshare|/unshare lock{n}|/memory|/remember I keep bee{n}|/forget bee{n}
/calendar|/calendar next week|/briefing|/connections|/usage|/budget|/digest usage|/app
"""
CALLS = {
    "Add it": ("add_to_list", {"items": ["oil"], "list": "list0"}),
    "Show them": ("show_list", {}),
    "Remind me in 3 hours to rest": ("set_reminder", {"text": "rest", "when": "in 3 hours"}),
    "Which are set?": ("list_reminders", {}),
    "Move it to 9:30": ("change_reminder", {"reminder": "2", "when": "9:30"}),
    "Tell Cat that tea is ready": ("send_message", {"text": "tea is ready", "to": "Cat"}),
    "I like rye": ("remember_fact", {"fact": "Likes rye"}),
    "What is on?": ("show_calendar", {"days": 30}),
    "When am I free?": ("find_free_time", {"people": "me", "days": 14}),
    "Which canvases?": ("read_canvas", {}),
    "Make a table": ("show_canvas", {"title": "Plan", "html": "<p>A line of the plan</p>" * 7000}),
    "Draw it": ("terminal", {"command": CHART}),
}
APP_PAGES = "/ /lists /reminders /memory /calendar /canvas /canvas/1 /canvas/frame/1 /connections /more"
DASHBOARD_PAGES = "/ /jobs /people /memory"
SHELL = "jobs list|people list|memory list|usage --by person|limits rules|status"


def fill(db, size, ann, accounts):
    now = time.time()
    others = [people.add(db, "telegram", id, f"Person{id} Oak").scope for id in accounts]
    mine = {"scope": ann, "author": ann}
    for number, first in enumerate(range(0, size, ON_A_LIST)):
        one = todos.add_list(db, todos.List(text=f"list{number}", typed=True, **mine))
        for item, words in enumerate(sentences(min(size - first, ON_A_LIST), 3)):
            todos.add(db, todos.Todo(list=one.id, address="", text=f"thing{number}x{item} {words}", **mine))
    for number, text in enumerate(sentences(size, 6)):
        scope = ann if number < JOBS_IN_A_CHAT else others[number % len(others)]
        schedule = f"{number % 60} {number % 24} {1 + number % 28} * *"
        job = MESSAGE.job(scope=scope, author=scope, text=text, schedule=schedule, zone="Europe/Berlin")
        job.address = job.origin = f"telegram:{people.get(db, scope).user_id}"
        jobs.add(db, job, now)
    for number, text in enumerate(sentences(size // 10, 9)):
        facts.add(
            db,
            facts.Fact(scope=SHARED, author=[ann, *others][number % 2 * (number % len(others))], text=text),
        )
    for scope in others[:20]:
        nicknames.add(db, nicknames.Nickname(text=f"friend{scope}", meant=[scope], **mine))
    page = {"title": "Plan", "text": "<p>A line of the plan</p>" * 400, "outside": False, "time": now} | mine
    db.execute(insert(canvases), [page] * min(max(size // 20, 1), 490))
    call = {"time": now, "day": usage.today(), "purpose": "chat", "model": "m", "cost": 0.0001}
    call |= {"input": 3000, "output": 90, "cached": 0}
    spenders = ([ann, others[number % len(others)]][number % 2] for number in range(size))
    db.execute(insert(usage.calls), [call | {"scope": scope, "person": scope} for scope in spenders])


def feed(events):
    """Over ten years, and one in a hundred is a weekly series."""
    single = (event(f"Meeting {n}", n * 3700 // events - 3650, more=f"UID:{n}") for n in range(events))
    series = (event("Series", -18 * n, more=f"UID:s{n}|RRULE:FREQ=WEEKLY") for n in range(events // 100))
    return document(*single, *series)


class Timer:
    def __init__(self, house, only):
        self.house, self.only = house, only

    async def timed(self, title, action):
        """`action(n)` may return its own seconds."""
        if not re.search(self.only, title):
            return
        figures = []
        for number in range(REPEATS):
            watching = asyncio.create_task(watch(stalls := [0]))
            began, cpu = time.perf_counter(), time.process_time()
            seconds = await action(number) or time.perf_counter() - began
            figures.append((seconds, time.process_time() - cpu, max(stalls)))
            watching.cancel()
        medians = (statistics.median(column) for column in zip(*figures, strict=True))
        print(f"{title:56}", *(f"{1000 * one:7.0f}" for one in (figures[0][0], *medians)), flush=True)

    async def turn(self, text, number, call=None, **options):
        self.house.model.requests.clear()
        self.house.model.script(*[Reply(calls=[call])] if call else [])
        [(last,)] = self.house.query("select max(id) from inbox")
        reply = await self.house.ask("ann", text.format(n=number), **options)
        [turn, *_] = self.house.query(f"select * from inbox where id > {last} and source = 'telegram'")
        failed = f"select text from messages where turn = {turn.id} and json_extract(detail, '$.failed')"
        assert turn.state == "done" and not self.house.query(failed), (text, reply, self.house.query(failed))
        return turn.finished - turn.received

    async def request(self, http, path, number, **form):
        form = {name: value.format(n=number) for name, value in form.items()}
        response = await (http.post(path, data=form) if form else http.get(path))
        assert response.is_success, (path, response.text)

    async def shell(self, command, _):
        finished = await self.house.cli(*command.split(), keep_config=True)
        assert not finished.stderr, finished


async def measure(home, size, only):
    async with ModelServer() as model, TelegramServer(paced=False) as telegram, running_site() as site:
        with closing(await House(home, model, telegram).admit()) as house:
            accounts = [await telegram.user(f"person{n}") for n in range(max(size // 20, 1))]
            house.config["channels"]["telegram"]["allow"] += accounts
            house.config |= {"web": {"allow_hosts": [site.host]}, "jobs": {"timezone": "Europe/Berlin"}}
            house.config |= {"skills": {"learn": False}}
            house.config["dashboard"] = {"port": (port := free_port()), "url": f"http://127.0.0.1:{port}"}
            async with serving(house) as web, signed_in(house, "ann") as ann:
                await house.ask("cat", "Hello")
                await web.app.store.write(fill, size, ann.scope, accounts)
                await house.ask("ann", "/reload")
                await house.ask("ann", f"/connect calendar {site.serve('/a.ics', feed(2 * size))}")
                code = await web.app.store.write(tokens.issue, OPERATOR, "code")
                await web.http.post("/sign-in", data={"code": code}, headers={"Origin": web.url})
                gc.freeze()  # as `mynah serve` does
                await time_all(Timer(house, only), size, ann, web)


async def time_all(timer, size, ann, web):
    await timer.timed("a turn without tools", partial(timer.turn, "Hello {n}"))
    for command in COMMANDS.strip().replace("\n", "|").split("|"):
        await timer.timed(command, partial(timer.turn, command))
    for text, (name, arguments) in CALLS.items():
        await timer.house.ask("ann", "/new")
        await timer.timed(f"tool {name}", partial(timer.turn, text, call=(name, arguments)))
    book = "book.pdf", saved(pdf(*sentences(max(size // 20, 1), 400)).write)
    await timer.timed("a PDF, 400 words a page", partial(timer.turn, "Read this", file=book))
    for path in APP_PAGES.split():
        await timer.timed(f"app GET {path}", partial(timer.request, ann.http, path))
    forms = {"/lists/1/add": {"text": "tea{n}"}, "/reminders": {"text": "call {n}", "when": "in 5h"}}
    for path, form in (forms | {"/memory": {"text": "Has {n} hens"}}).items():
        await timer.timed(f"app POST {path}", partial(timer.request, ann.http, path, **form))
    for path in DASHBOARD_PAGES.split():
        await timer.timed(f"dashboard GET {path}", partial(timer.request, web.http, path))
    for command in SHELL.split("|"):
        await timer.timed(f"mynah {command}", partial(timer.shell, command))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("items", type=int, nargs="*", default=[20, 10_000])
    parser.add_argument("--only", default="", help="a pattern for the rows' names")
    options = parser.parse_args()
    Bucket.delay = lambda *_: 0  # one chat gets many more messages than Telegram would allow
    os.environ["MYNAH_WORKBENCH"] = str(require_workbench())
    for items in options.items:
        print(f"\n{f'{items:,} items, ms':56}{'first':>8}{'median':>8}{'CPU':>8}{'stall':>8}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            uvloop.run(measure(Path(scratch, "home"), items, options.only))
