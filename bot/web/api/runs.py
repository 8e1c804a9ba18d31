"""The runs API: submit a message, and follow, steer or abort its turn."""

import asyncio
import hashlib
import secrets
from contextlib import aclosing, suppress
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct
from sqlalchemy import Connection

from adapters.envelope import Address
from bot.errors import UserError
from bot.web import intake
from bot.web.api import progress
from bot.web.api.progress import Progress
from bot.web.api.requests import (
    ApiError,
    Caller,
    EventStream,
    attachment,
    authenticate,
    json_response,
    read_json,
)
from memory import inbox, sessions

LONGEST_WAIT = 600
EXTRA_STEERS = 8  # allowed beyond the limit on unfinished runs, so that a question can always be answered

routes = web.RouteTableDef()


class Steer(Struct, forbid_unknown_fields=True):
    input: str


class Submission(Steer):
    conversation: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.-]{1,64}\Z")] | None = None


def shown(run: Progress) -> dict[str, object]:
    return {
        "id": run.id,
        "object": "run",
        "conversation": run.address.thread,
        "status": run.status,
        "output": run.output if run.ended else None,
        "error": run.error,
        "question": run.question,
        "messages": [post.text for post in run.posts if post.text and post is not run.reply],
        "files": [
            {"name": post.file.rpartition("/")[2], "url": f"/v1/runs/{run.id}/files/{post.id}"}
            for post in run.posts
            if post.file
        ],
        "joined": run.joined,
        "created": run.created,
        "finished": run.finished,
    }


def _new_id(request: web.Request, caller: Caller) -> str:
    if key := request.headers.get("Idempotency-Key"):
        named = f"{caller.scope} {request.path} {key}".encode(errors="replace")
        return f"run_{hashlib.sha256(named).hexdigest()[:24]}"
    return f"run_{secrets.token_hex(12)}"


async def _find(request: web.Request) -> tuple[Caller, Progress]:
    caller = await authenticate(request)
    return caller, await caller.app.store.read(progress.read, caller.scope, request.match_info["id"])


@routes.post("/v1/runs")
async def submit(request: web.Request) -> web.Response:
    caller = await authenticate(request)
    body = await read_json(request, Submission)
    run_id = _new_id(request, caller)
    if not await caller.app.store.read(inbox.seen, intake.API, run_id):  # a repeat spends nothing
        await caller.check_budget()
    address = Address(intake.API, str(caller.scope), body.conversation or run_id)

    def add(db: Connection) -> Progress:
        if not inbox.seen(db, intake.API, run_id):
            caller.api.check_backlog(db, caller.scope)
            if caller.app.chat_config.busy != "steer":
                sessions.configure(db, caller.scope, str(address), queue="steer")
            intake.submit(db, caller.app, caller.person.account, address, run_id, body.input)
        return progress.read(db, caller.scope, run_id)

    return json_response(shown(await caller.app.store.write(add)), 202)


@routes.get("/v1/runs/{id}")
async def get(request: web.Request) -> web.Response:
    _, run = await _find(request)
    return json_response(shown(run))


@routes.get("/v1/runs/{id}/wait")
async def wait(request: web.Request) -> web.Response:
    caller, run = await _find(request)
    seconds = request.query.get("timeout", "60")
    if not (seconds.isdecimal() and len(seconds) < 9 and int(seconds) <= LONGEST_WAIT):
        raise UserError(f"timeout is a whole number of seconds, up to {LONGEST_WAIT}.")
    changes = progress.follow(caller.app, run)
    with suppress(TimeoutError):
        async with asyncio.timeout(int(seconds)), aclosing(changes):
            async for run in changes:
                if run.question:
                    break
    return json_response(shown(run))


@routes.get("/v1/runs/{id}/events")
async def events(request: web.Request) -> web.StreamResponse:
    caller, found = await _find(request)
    stream = EventStream()
    await stream.prepare(request)
    told: object = None
    written = ""
    working: list[str] = []
    async with aclosing(progress.follow(caller.app, found)) as changes:
        async for run in changes:
            if not run.ended and (run.status, run.question) != told:
                told = run.status, run.question
                await stream.send(shown(run), "status")
            text = run.output if run.status == "completed" else run.preview
            if text and text != written:
                grown = text.startswith(written)
                await stream.send({"text": text.removeprefix(written)}, "delta" if grown else "replace")
                written = text
            if run.tools and run.tools != working:
                await stream.send({"names": run.tools}, "tools")
            working = run.tools
            await (stream.send(shown(run), "end") if run.ended else stream.ping())
    return stream


@routes.post("/v1/runs/{id}/steer")
async def steer(request: web.Request) -> web.Response:
    """As a further message does in a chat, this reaches the running turn, or answers its question."""
    caller, run = await _find(request)
    body = await read_json(request, Steer)
    run_id = _new_id(request, caller)

    def add(db: Connection) -> Progress:
        if not inbox.seen(db, intake.API, run_id):
            if all(waiting.id != run.turn for waiting in inbox.in_lane(db, str(run.address))):
                raise ApiError(409, "run_ended", "That run has ended. Submit a new one in its conversation.")
            caller.api.check_backlog(db, caller.scope, EXTRA_STEERS)
            intake.submit(db, caller.app, caller.person.account, run.address, run_id, body.input)
        return progress.read(db, caller.scope, run_id)

    return json_response(shown(await caller.app.store.write(add)), 202)


@routes.post("/v1/runs/{id}/abort")
async def abort(request: web.Request) -> web.Response:
    caller, run = await _find(request)
    await caller.app.store.write(stop, run, "its caller aborted it")
    return json_response(shown(await caller.app.store.read(progress.read, caller.scope, run.id)))


def stop(db: Connection, run: Progress, reason: str) -> None:
    for turn in inbox.in_lane(db, str(run.address)):
        if turn.id == run.turn:
            inbox.stop(db, turn, reason)


@routes.get("/v1/runs/{id}/files/{post}")
async def download(request: web.Request) -> web.StreamResponse:
    caller, run = await _find(request)
    post = next((post for post in run.posts if str(post.id) == request.match_info["post"]), None)
    return attachment(caller.app.home, post)
