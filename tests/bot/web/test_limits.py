"""The stated limits of the API, the webhooks and the dashboard's forms, at and just past each."""

import asyncio
import gzip
import json
import time
from types import SimpleNamespace

from sqlalchemy import update

from bot.web.api import requests, webhooks
from memory.identity import tokens
from memory.inbox import inbox
from tests.bot.web.conftest import serving
from tests.bot.web.test_runs import SECRET, as_github, as_standard, submit, wait
from tests.servers.model import Reply
from tests.support import until

DOOR = {"door": {"secret": SECRET, "prompt": "Say who it is."}}


def said(text, role="user"):
    return {"role": role, "content": text}


async def test_the_sizes_of_a_request(house, web):
    house.model.respond = lambda body: "Fine."
    web.http.headers.update(await web.bearer())

    async def status(path, **body):
        return (await web.http.post(path, **body)).status_code

    for over, accepted in ((0, True), (1, False)):
        padded = json.dumps({"input": "Hi"}).ljust(4_000_000 + over).encode()
        packed = {"content": gzip.compress(padded), "headers": {"Content-Encoding": "gzip"}}
        assert await status("/v1/runs", content=padded) == (202 if accepted else 413)
        assert await status("/v1/runs", **packed) == (202 if accepted else 413)
        text = "é" * (100_000 + over)
        for body in ({"input": text}, {"input": "Hi", "conversation": "c" * (64 + over)}):
            assert await status("/v1/runs", json=body) == (202 if accepted else 400)
        for messages in ([said(text)], [said(text, "system"), said("Hi")], [said("Hi")] * (2000 + over)):
            answer = await status("/v1/chat/completions", json={"messages": messages})
            assert answer == (200 if accepted else 400)
        run = await submit(web.http, "Hi")
        answer = await web.http.get(f"{run}/wait", params={"timeout": 600 + over})
        assert answer.status_code == (200 if accepted else 400)
    assert await status("/v1/runs", content=b'{"input": ' + b"[" * 100_000) == 400
    assert await status("/v1/runs", content=b"not gzip", headers={"Content-Encoding": "gzip"}) == 400


async def test_the_sizes_of_a_form(house, web):
    await web.sign_in()
    for size, status in ((100_000, 200), (100_001, 400), (4_000_000, 413)):
        answer = await web.http.post("/chat", data={"text": "x" * size, "key": f"{size:032x}"})
        assert answer.status_code == status
    assert house.query("select length(text) from posts where from_person") == [(100_000,)]


async def test_the_size_and_the_age_of_an_event(house, monkeypatch):
    house.config["dashboard"] = {"webhooks": DOOR}
    async with serving(house) as web:
        for size, status in ((100_000, 202), (100_001, 413), (4_000_001, 413)):
            body = b"x" * size
            assert (
                await web.http.post("/hooks/door", content=body, headers=as_github(body))
            ).status_code == status
        monkeypatch.setattr(webhooks, "time", SimpleNamespace(time=lambda: 1000))
        for sent, status in ((700, 202), (699, 401), (1300, 202), (1301, 401)):
            headers = as_standard(b"{}", str(sent), sent)
            assert (await web.http.post("/hooks/door", content=b"{}", headers=headers)).status_code == status


async def test_300_requests_a_minute_for_a_person_and_for_a_webhook(house, monkeypatch):
    house.config["dashboard"] = {"webhooks": DOOR}
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(requests, "time", clock)
    async with serving(house) as web:
        two_tokens = [await web.bearer(), await web.bearer()]

        async def statuses(number):
            listed = await web.http.get("/v1/models", headers=two_tokens[number % 2])
            rung = await web.http.post("/hooks/door", content=b"{}", headers=as_github(b"{}"))
            return listed.status_code, rung.status_code

        assert [await statuses(number) for number in range(301)] == [
            (200, 202),
            *[(200, 200)] * 299,
            (429, 429),
        ]
        clock.monotonic = lambda: 60
        assert await statuses(0) == (200, 200)


async def test_32_unfinished_runs_and_events_leave_room_for_a_steer_and_a_repeat(house):
    house.config["dashboard"] = {"webhooks": DOOR}
    go_on = asyncio.Event()
    house.model.respond = lambda body: Reply("Not just yet.", stall=go_on)
    async with serving(house) as web:

        async def ring(body):
            return (await web.http.post("/hooks/door", content=body, headers=as_github(body))).status_code

        web.http.headers.update(await web.bearer())
        run = await submit(web.http, "Go")
        await until(lambda: house.model.streaming)
        assert [await ring(b"%d" % number) for number in range(32)] == [202] * 31 + [429]
        assert await ring(b"0") == 200
        refused = await web.http.post("/v1/runs", json={"input": "More"})
        assert refused.status_code == 429 and refused.headers["Retry-After"]
        steers = [await web.http.post(f"{run}/steer", json={"input": "So"}) for _ in range(9)]
        assert [answer.status_code for answer in steers] == [202] * 8 + [429]
        go_on.set()


async def test_a_repeated_submit_gets_its_run_after_the_budget_is_spent(house):
    house.config["budget"] = {"person_tokens": 20_000}
    house.model.respond = lambda body: Reply("Hello.", usage=(19_000, 900, 0))
    async with serving(house) as web:
        web.http.headers.update(await web.bearer() | {"Idempotency-Key": "first"})
        await wait(web.http, run := await submit(web.http, "Go"))
        await web.app.models.budget.settle()
        assert await submit(web.http, "Go") == run
        web.http.headers["Idempotency-Key"] = "second"
        assert (await web.http.post("/v1/runs", json={"input": "Go"})).status_code == 429


async def test_a_run_can_be_fetched_for_7_days(web):
    web.http.headers.update(await web.bearer())
    await wait(web.http, run := await submit(web.http, "Go"))
    for days, status in ((6.99, 200), (7.01, 410)):
        ageing = update(inbox).values(finished=time.time() - days * 86_400)
        await web.app.store.write(lambda db, ageing=ageing: db.execute(ageing).rowcount)
        assert (await web.http.get(run)).status_code == status


async def test_a_link_works_for_10_minutes_and_signs_in_for_30_days(house, web, monkeypatch):
    link = (await house.cli("dashboard", "--no-open")).stdout.strip()
    [(made,)] = house.query("select created from tokens")
    monkeypatch.setattr(tokens, "time", clock := SimpleNamespace())
    web.http.headers["Origin"] = web.url
    for age, status in ((601, 400), (599, 200)):
        clock.time = lambda age=age: made + age
        assert (await web.http.post("/sign-in", data={"code": link})).status_code == status
    for age, status in ((30 * 86_400 - 1, 200), (30 * 86_400 + 1, 401)):
        clock.time = lambda age=age: made + 599 + age
        assert (await web.http.get("/people")).status_code == status
