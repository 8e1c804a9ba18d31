"""OpenAI's Chat Completions, answered by a whole turn, with the caller's memory and tools."""

import asyncio
import hashlib
import secrets
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import msgspec
from aiohttp import web
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.envelope import Address
from agent.tool_calls import storable
from bot.app import App
from bot.errors import UserError
from bot.web import intake
from bot.web.api import progress, runs
from bot.web.api.progress import Progress
from bot.web.api.requests import (
    ApiError,
    Caller,
    EventStream,
    authenticate,
    json_response,
    read_json,
)
from memory import sessions, transcripts
from memory.chats import posts
from memory.transcripts import Detail, Entry

MODEL = "mynah"
MOST_MESSAGES = 2000

routes = web.RouteTableDef()


class TextMessage(NamedTuple):
    role: str
    text: str


class Part(Struct):
    type: str
    text: str = ""


class Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Part] | None = None

    def as_text(self) -> TextMessage:
        parts = self.content if isinstance(self.content, list) else [Part("text", self.content or "")]
        if other := next((part.type for part in parts if part.type not in ("text", "refusal")), None):
            raise UserError(f"Only text is taken here, and a message has a part of the type {other[:40]!r}.")
        role = "system" if self.role == "developer" else self.role
        return TextMessage(role, storable("\n".join(part.text for part in parts)).strip())


class StreamOptions(Struct):
    include_usage: bool | None = None


class Completion(Struct):
    """Other fields, such as `temperature` and `tools`, are ignored: the operator sets those."""

    messages: list[Message]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: int | None = None
    tool_choice: str | dict[str, Any] | None = None
    response_format: Part | None = None

    def history(self) -> list[TextMessage]:
        """What cannot be honoured is refused, since the caller would misread the reply."""
        if self.n not in (None, 1):
            raise UserError("n must be 1.")
        if self.tool_choice not in (None, "auto", "none"):
            raise UserError("Mynah runs its own tools and never calls the client's; leave tool_choice out.")
        if self.response_format and self.response_format.type != "text":
            raise UserError("response_format must be text; ask for JSON in the message instead.")
        if len(self.messages) > MOST_MESSAGES:
            raise UserError(f"A request has at most {MOST_MESSAGES:,} messages.")
        history = [message.as_text() for message in self.messages if message.role not in ("tool", "function")]
        history.sort(key=lambda message: message.role != "system")
        if not history or history[-1].role != "user":
            raise UserError("The last message must have the role user.")
        return history


async def _model(request: web.Request) -> dict[str, object]:
    started = (await authenticate(request)).app.health.started
    return {"id": MODEL, "object": "model", "created": int(started), "owned_by": MODEL}


@routes.get("/v1/models")
async def models(request: web.Request) -> web.Response:
    return json_response({"object": "list", "data": [await _model(request)]})


@routes.get(f"/v1/models/{MODEL}")
async def model(request: web.Request) -> web.Response:
    return json_response(await _model(request))


@routes.post("/v1/chat/completions")
async def complete(request: web.Request) -> web.StreamResponse:
    caller = await authenticate(request)
    body = await read_json(request, Completion)
    history = body.history()
    for message in history:
        if message.role != "assistant":  # a reply of Mynah's own can be longer
            caller.app.intake.check_length(message.text)
    await caller.check_budget()
    run = await caller.app.store.write(_submit, caller, history)
    answer = Answer(caller.app, run, history)
    try:
        if body.stream:
            return await answer.streamed(request, body.stream_options or StreamOptions())
        return await answer.whole()
    except (asyncio.CancelledError, ConnectionError):  # hanging up is how these clients say "stop"
        await caller.app.store.write(runs.stop, run, "its caller hung up")
        raise


def _digest(history: Sequence[TextMessage]) -> str:
    return hashlib.sha256(msgspec.json.encode(history)).hexdigest()


def _submit(db: Connection, caller: Caller, history: list[TextMessage]) -> Progress:
    """Go on in the chat that this history came from, which has its tool results and its cached prompt.

    Any other history, such as an edited one, starts a chat of its own.
    """
    scope = caller.scope
    caller.api.check_backlog(db, scope)
    run_id = f"chatcmpl-{secrets.token_hex(12)}"
    *earlier, last = history
    known = posts.take_thread(db, scope, _digest(earlier))
    options: dict[str, Any] = {"unattended": True}
    if session := known and sessions.find_current(db, scope, known):
        address = Address.parse(session.lane)
    else:
        address = Address(intake.API, str(scope), run_id)
        options["instructions"] = "\n\n".join(one.text for one in earlier if one.role == "system")
        if entries := [_entry(caller, one) for one in earlier if one.role != "system" and one.text]:
            transcripts.append(db, scope, sessions.start(db, scope, str(address)).id, entries)
    intake.submit(db, caller.app, caller.person.account, address, run_id, last.text, **options)
    return progress.read(db, scope, run_id)


def _entry(caller: Caller, message: TextMessage) -> Entry:
    """Not indexed, as it may be a copy. Nobody knows what such a reply had read, so it is untrusted."""
    entry = Entry(role="user", text=message.text, author=caller.scope, searchable=False)
    if message.role == "user":
        return replace(entry, sender=caller.person.name)
    return replace(entry, role="assistant", detail=Detail(untrusted=True))


def continuation(sent: str, text: str, final: bool) -> str:
    """What to add to a stream, which can take nothing back. A restarted reply follows once it is whole."""
    if text.startswith(sent):
        return text[len(sent) :]
    return f"\n\n{text}" if final and text else ""


@dataclass
class Answer:
    _app: App
    _run: Progress
    _history: list[TextMessage]

    async def whole(self) -> web.Response:
        async for run in progress.follow(self._app, self._run):
            self._run = run
        usage = await self._finish(self._run.output)
        message = {"role": "assistant", "content": self._run.output, "refusal": None}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
        return json_response(self._object("chat.completion", [choice]) | {"usage": usage})

    async def streamed(self, request: web.Request, options: StreamOptions) -> web.StreamResponse:
        sent = ""
        stream = EventStream()
        await stream.prepare(request)
        await stream.send(self._chunk({"role": "assistant", "content": ""}))
        async with aclosing(progress.follow(self._app, self._run)) as changes:
            async for run in changes:
                self._run = run
                more = continuation(sent, run.output if run.ended else run.preview, run.status == "completed")
                sent += more
                await (stream.send(self._chunk({"content": more})) if more else stream.ping())
        try:
            usage = await self._finish(sent)
        except ApiError as error:
            await stream.send(error.body)
            return stream
        await stream.send(self._chunk({}, "stop"))
        if options.include_usage:
            await stream.send(self._object("chat.completion.chunk", []) | {"usage": usage})
        await stream.write(b"data: [DONE]\n\n")
        return stream

    async def _finish(self, reply: str) -> dict[str, Any]:
        if error := self._run.error:
            raise ApiError(502, f"turn_{self._run.status}", error)
        digest = _digest([*self._history, TextMessage("assistant", reply.strip())])
        await self._app.store.write(posts.leave_thread, self._run.scope, digest, str(self._run.address))
        return await progress.usage(self._app, self._run)

    def _chunk(self, delta: dict[str, str], finish_reason: str | None = None) -> dict[str, object]:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return self._object("chat.completion.chunk", [choice])

    def _object(self, kind: str, choices: Sequence[object]) -> dict[str, object]:
        created = int(self._run.created)
        return {"id": self._run.id, "object": kind, "created": created, "model": MODEL, "choices": choices}
