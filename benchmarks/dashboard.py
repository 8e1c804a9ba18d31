"""Times each page, form and API route in a real `mynah serve`, and weighs the web server.

    python -m benchmarks.dashboard [MESSAGES ...] [--keep FOLDER]

The homes are those of `benchmarks._homes`. CPU is the server's, for each request.
"""

import asyncio
import hmac
import secrets
import statistics
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx
import psutil
from sqlalchemy import Connection

from benchmarks._homes import HEAVY, homes
from benchmarks.search import sentences
from memory import rooms
from memory.identity import pairing, tokens
from memory.knowledge import skills
from memory.scopes import OPERATOR
from memory.store import Store
from memory.work import board
from tests.harness import House
from tests.servers.model import ModelServer, Reply
from tests.support import has_feature, until

REPEATS = 15
SECRET = "the-benchmark's-secret"
PAGES = """
/ /live /chat /conversations /conversations?owner=3 /conversations/1 /conversations/turn/7 /memory
/memory?owner=3 /memory/1 /skills /skills/1 /jobs /jobs/1 /failures /people /sign-in /static/layout.css
/healthz /readyz /metrics /v1/models /v1/models/mynah
"""
REPEATABLE_FORMS = """
/jobs/1/run /jobs/1/pause /jobs/1/resume /people/5/role?role=guest /people/5/block /people/5/unblock
/turns/1/stop
"""


class Visitor:
    def __init__(self, house: House, http: httpx.AsyncClient) -> None:
        self.house, self.http, self.server = house, http, psutil.Process(house.process.pid)

    async def timed(
        self, name: str, request: Callable[[], Awaitable[httpx.Response]], repeats: int = REPEATS
    ):
        seconds, cpu = [], sum(self.server.cpu_times()[:2])
        for _ in range(repeats):
            began = time.perf_counter()
            answer = await request()
            seconds.append(time.perf_counter() - began)
            assert answer.is_success, (name, answer.text)
        cpu = (sum(self.server.cpu_times()[:2]) - cpu) / repeats
        figures = (seconds[0], statistics.median(seconds), max(seconds[1:] or seconds), cpu)
        print(f"{name:46}", *(f"{1000 * figure:8.0f}" for figure in figures), flush=True)
        return answer

    async def once(self, path: str, **form: object) -> httpx.Response:
        return await self.timed(f"POST {path}", partial(self.http.post, path, data=form), 1)

    async def pages(self) -> None:
        for path in PAGES.split():
            await self.timed(path, partial(self.http.get, path))
        for path in ("/conversations", "/memory"):
            search = partial(self.search, path)
            await self.timed(f"{path}?q=(four new words)", search)

    async def search(self, path: str) -> httpx.Response:
        return await self.http.get(path, params={"q": sentences(1, 4)})

    async def api(self) -> None:
        post, hello = self.http.post, {"input": "Hello"}
        chat = {"messages": [{"role": "user", "content": "Hello"}]}
        long = {"messages": [{"role": "user", "content": text} for text in sentences(2000, 20)]}
        for name, body in (("", chat), (", streamed", chat | {"stream": True}), (", 2,000 messages", long)):
            await self.timed(f"/v1/chat/completions{name}", partial(post, "/v1/chat/completions", json=body))
        await self.timed("/hooks/NAME", self.ring)
        await until(self.house.is_quiet)
        await self.timed("POST /v1/runs", partial(post, "/v1/runs", json=hello))
        await self.timed("POST /v1/runs, then wait", partial(self.run, "wait"))
        await self.timed("POST /v1/runs, then events", partial(self.run, "events"))

        calls = [("write_file", {"path": "a.txt", "content": "a" * 5000}), ("send_file", {"path": "a.txt"})]
        self.house.model.script(*(Reply(calls=[call]) for call in calls))
        ended = (await self.run("wait")).json()
        await self.timed("/v1/runs/ID", partial(self.http.get, f"/v1/runs/{ended['id']}"))
        await self.timed("/v1/runs/ID/files/N", partial(self.http.get, ended["files"][0]["url"]))
        post_id = ended["files"][0]["url"].rpartition("/")[2]
        await self.timed("/chat/files/N", partial(self.http.get, f"/chat/files/{post_id}"))

        self.house.model.script(Reply("One moment, please.", stall=asyncio.Event()))
        run = f"/v1/runs/{(await post('/v1/runs', json=hello)).json()['id']}"
        await until(lambda: self.house.model.streaming)
        await self.timed("/v1/runs/ID/steer", partial(post, f"{run}/steer", json=hello))
        await self.timed("/v1/runs/ID/abort", partial(post, f"{run}/abort"), 1)
        await until(self.house.is_quiet)

    async def run(self, following: str) -> httpx.Response:
        submitted = await self.http.post("/v1/runs", json={"input": "Hello"})
        return await self.http.get(f"/v1/runs/{submitted.json()['id']}/{following}")

    async def ring(self) -> httpx.Response:
        body = sentences(1, 200)[0].encode()
        signature = hmac.digest(SECRET.encode(), body, "sha256").hex()
        return await self.http.post(
            "/hooks/door", content=body, headers={"X-Hub-Signature-256": f"sha256={signature}"}
        )

    async def chat(self) -> httpx.Response:
        [(last,)] = self.house.query("select coalesce(max(id), 0) from posts")
        async with self.http.stream("GET", f"/chat/events?first={last + 1}") as events:
            sent = await self.http.post("/chat", data={"text": "Hello", "key": secrets.token_hex(16)})
            async for line in events.aiter_lines():
                if "post prose" in line:
                    break
        return sent

    async def forms(self, room: int, code: str) -> None:
        await self.timed("POST /chat, until the reply's event", self.chat)
        for path in (*REPEATABLE_FORMS.split(), f"/people/rooms/{room}/allow"):
            await self.timed(f"POST {path}", partial(self.http.post, path))
        await self.once("/people/pair", code=code, role="guest")
        await self.once("/memory/1", text="Something else")
        await self.once("/memory/2/forget")
        await self.once("/jobs/2/delete")
        [(spare,)] = self.house.query("select max(id) from tokens where name = 'spare'")
        await self.once(f"/people/tokens/{spare}/revoke")
        if has_feature("teams"):
            await self.timed("GET /tasks", partial(self.http.get, "/tasks"))
            await self.once(f"/tasks/{HEAVY}/1/drop")
        for path in ("1/approve", "2/reject", "3", "3/roll-back", "3/delete"):
            newest = f"select max(time) from skill_versions where skill = {path[0]}"
            [(seen,)] = self.house.query(newest)
            await self.once(f"/skills/{path}", seen=str(seen), description="New", body="Do it anew.", to=1)
        await self.once("/sign-out")


def add_what_forms_change(db: Connection) -> tuple[int, str]:
    """Returns a room's scope and a stranger's code."""
    tokens.issue(db, OPERATOR, "api", "spare")
    board.add(db, board.Task(scope=HEAVY, author=HEAVY, address="", text="Compare three shops"))
    for name in ("skill-0", "skill-1"):
        skills.save(db, HEAVY, name, skills.Content("Proposed", "Do it so."), "learned", proposed=True)
    stranger = pairing.offer(db, "telegram", "new", "New", "new")
    return rooms.add(db, "telegram", "-1", "Family").scope, stranger.code


async def measure(home: Path) -> None:
    with Store.open(home / "mynah.db") as store, store.writing() as db:
        sign_in, token = tokens.issue(db, OPERATOR, "code"), tokens.issue(db, OPERATOR, "api")
        room, code = add_what_forms_change(db)
    memory = {}
    async with (
        ModelServer() as model,
        httpx.AsyncClient(trust_env=False, follow_redirects=True, timeout=60) as http,
    ):
        with closing(House(home, model)) as house:

            def weigh(state: str) -> None:
                memory[state] = psutil.Process(house.process.pid).memory_info().rss

            house.config["dashboard"] = {"enabled": False}
            await house.start()
            await asyncio.sleep(8)
            weigh("switched off")
            await house.kill()

            hooks = {"door": {"secret": SECRET, "prompt": "Sum it up."}}
            house.config["dashboard"] = {"port": 0, "requests_per_minute": 10_000, "webhooks": hooks}
            house.config["budget"] = {"install_tokens": 10**12, "person_tokens": 10**12}
            await house.start()
            try:
                await asyncio.sleep(8)
                address, visitor = home / "run" / "dashboard", Visitor(house, http)
                http.base_url = url = await until(lambda: address.exists() and address.read_text())
                http.headers.update({"Origin": url, "Authorization": f"Bearer {token}"})
                weigh("listening")
                await http.get("/healthz")
                weigh("after /healthz")
                print(f"{'ms':46}{'first':>9}{'median':>9}{'slowest':>9}{'CPU':>9}")
                await visitor.once("/sign-in", code=sign_in)
                await visitor.pages()
                weigh("after every page")
                await visitor.api()
                await visitor.forms(room, code)
            finally:
                await house.kill()
    print("Memory, MB:", ", ".join(f"{name} {rss / 2**20:.1f}" for name, rss in memory.items()))


if __name__ == "__main__":
    for home in homes():
        asyncio.run(measure(home))
