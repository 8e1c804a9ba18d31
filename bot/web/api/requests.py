"""What every API route shares: who is calling, the limits, errors in OpenAI's shape, and event streams."""

import math
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from sqlalchemy import Connection

from agent.models.types import OverBudget, Spender
from bot.app import App
from bot.errors import UserError
from bot.web import intake
from bot.web.config import DashboardConfig
from memory.chats.posts import Post
from memory.errors import Refusal
from memory.identity import tokens
from memory.people import Person
from memory.reports import dashboard

T = TypeVar("T")
MAX_BODY = 4_000_000


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.retry_after = retry_after

    @property
    def body(self) -> dict[str, object]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"message": str(self), "type": kind, "code": self.code, "param": None}}

    def response(self) -> web.Response:
        response = json_response(self.body, self.status)
        if self.retry_after:
            response.headers["Retry-After"] = str(math.ceil(self.retry_after))
        else:  # OpenAI's clients would otherwise run a failed turn again, and its tools with it
            response.headers["X-Should-Retry"] = "false"
        if self.status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response


@dataclass
class Api:
    """What the routes share."""

    app: App
    config: DashboardConfig
    _requests: dict[object, deque[float]] = field(default_factory=lambda: defaultdict(deque))

    def check_rate(self, key: object) -> None:
        """Count a request of this person or webhook."""
        recent = self._requests[key]
        now = time.monotonic()
        while recent and recent[0] <= now - 60:
            recent.popleft()
        if len(recent) >= (limit := self.config.requests_per_minute):
            wait = recent[0] + 60 - now
            raise ApiError(429, "rate_limit_exceeded", f"The limit is {limit} requests a minute.", wait)
        recent.append(now)

    def check_backlog(self, db: Connection, scope: int, more: int = 0) -> None:
        if dashboard.unfinished_of(db, intake.API, scope) >= (limit := self.config.max_runs + more):
            raise ApiError(429, "too_many_runs", f"{limit} runs are unfinished, which is the limit.", 5)


SHARED = web.AppKey("api", Api)


@dataclass
class Caller:
    """Whoever has sent a valid token."""

    app: App
    api: Api
    person: Person
    scope: int
    token_kind: tokens.Kind

    async def check_budget(self) -> None:
        """The turn checks it too; this gives a program a status that it can act on."""
        try:
            await self.app.models.check_budget(Spender(purpose="chat", scope=self.scope, person=self.scope))
        except OverBudget as error:
            raise ApiError(429, "insufficient_quota", str(error)) from None


async def authenticate(request: web.Request, *kinds: tokens.Kind) -> Caller:
    """Takes an API token, or one of these further kinds. Its person must be a member now."""
    api = request.app[SHARED]
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")

    def find(db: Connection) -> Caller:
        if scheme.lower() != "bearer" or not (token := tokens.find(db, secret.strip(), "api", *kinds)):
            advice = "Send `Authorization: Bearer TOKEN`, with a valid token from `mynah tokens add`."
            raise ApiError(401, "invalid_api_key", advice)
        return Caller(api.app, api, api.app.access.person(db, token.scope), token.scope, token.kind)

    caller = await api.app.store.read(find)
    if await api.app.rights.refresh(caller.scope):
        caller = await api.app.store.read(find)
    if not caller.person.is_at_least("member"):
        raise ApiError(403, "no_access", "The person whom this token belongs to is not a member.")
    api.check_rate(caller.person.id)
    return caller


@web.middleware
async def json_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ApiError as error:
        return error.response()
    except Refusal as error:
        return ApiError(400, "invalid_request", str(error)).response()
    except web.RequestPayloadError:
        return ApiError(400, "invalid_request", "The body is not encoded as its headers say.").response()
    except web.HTTPRequestEntityTooLarge:
        return ApiError(413, "too_large", f"A request has at most {MAX_BODY:,} bytes.").response()


async def read_json(request: web.Request, shape: type[T]) -> T:
    try:
        return msgspec.json.decode((await request.read()).removeprefix(b"\xef\xbb\xbf"), type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UserError(f"The body is not the JSON that this route takes: {error}") from None


def json_response(body: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), status=status, content_type="application/json")


class EventStream(web.StreamResponse):
    """Server-sent events."""

    def __init__(self) -> None:
        super().__init__(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})

    async def send(self, data: object, event: str = "") -> None:
        head = f"event: {event}\n" if event else ""
        await self.write(b"%sdata: %s\n\n" % (head.encode(), msgspec.json.encode(data)))

    async def ping(self) -> None:
        await self.write(b":\n\n")


def attachment(home: Path, post: Post | None) -> web.FileResponse:
    """A file that a turn sent. It is never shown in place, where it would have the dashboard's origin."""
    if not post or not post.file or not (path := home / post.file).is_file():
        raise ApiError(404, "not_found", "There is no such file, or it has been deleted.")
    disposition = f"attachment; filename*=UTF-8''{quote(path.name, safe='')}"
    return web.FileResponse(
        path, headers={"Content-Type": "application/octet-stream", "Content-Disposition": disposition}
    )
