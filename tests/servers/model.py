"""A scripted model server that speaks all three protocols, and is as strict as a real provider.

async with ModelServer() as server:
    server.script(Reply(calls=[("memory", {"action": "add"})]), Reply("Saved."))
    server.respond = lambda body: Reply(f"You said {last_text(body)}")  # once the script runs out
    server.rules.append(model_quirks.alternation)  # behave like one particular provider
"""

import asyncio
import inspect
import json
from collections import deque
from dataclasses import dataclass, field
from itertools import count

from aiohttp import web

from tests.servers import model_streams

ROUTES = {"chat": "/chat/completions", "responses": "/responses", "anthropic": "/messages"}
DEFAULT_ANSWER = "Hello from the model."


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments): a dict, or raw text
    reasoning: str = ""
    status: int = 200
    error: str | dict | bytes = "scripted failure"  # with another status: the message, or the whole body
    headers: dict = field(default_factory=dict)
    pace: float = 0  # seconds between events
    stall: asyncio.Event | None = None  # half-way through, wait for this
    cut: bool = False  # half-way through, drop the connection; without `stall`, the first half may go unread
    length: bool = False  # end as if the output limit was reached
    finish: str = ""  # the reason for stopping, in the protocol's own word
    signature: str = model_streams.SIGNATURE  # of the reasoning
    usage: tuple | None = None  # (input, output, cached); by default, counted from the sizes
    events: list | None = None  # send exactly these instead: dicts as events, bytes as they are


def text_of(message):
    content = message.get("content") or message.get("output") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text") or text_of(p) for p in content)


def messages_of(body):
    return body.get("messages") or body["input"]


def last_text(body):
    return text_of(messages_of(body)[-1])


def pairing_fault(body):
    """Every call must be answered before anything else is said, and every result must answer a call."""
    waiting, seen = set(), set()
    for message in messages_of(body):
        blocks = message["content"] if isinstance(message.get("content"), list) else []
        made = [call["id"] for call in message.get("tool_calls", ())]
        made += [block["id"] for block in blocks if block["type"] == "tool_use"]
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if message.get("type") == "function_call":
            made.append(message["call_id"])
        elif message.get("type") == "function_call_output" or message.get("role") == "tool":
            answered.append(message.get("call_id") or message["tool_call_id"])
        elif waiting and not answered:
            break
        if message.get("role") == "assistant" and not made and not text_of(message).strip():
            return "an assistant message has neither content nor tool calls"
        if not waiting.issuperset(answered):
            return f"the results {answered} answer no call"
        if seen.intersection(made):
            return f"the call ids {made} are not unique"
        seen.update(made)
        waiting = waiting.difference(answered).union(made)
    return f"the calls {sorted(waiting)} have no results" if waiting else None


class ModelServer:
    def __init__(self, protocol="chat", *, name="test-model", context=128_000):
        self.protocol, self.name, self.context = protocol, name, context
        self.requests = []  # the bodies of all calls, in order
        self.headers = []
        self.rejected = []  # why each refused request was refused
        self.respond = lambda body: Reply(DEFAULT_ANSWER)  # may be async, and may return plain text
        self.rules = []  # functions of a body, each of which may give a Reply that refuses it
        self.habits = []  # functions of a body and a Reply, each of which gives the Reply to send
        self.routes = {"/v1" + ROUTES[protocol]: protocol}  # the protocol at each path
        self.pages = {}  # more JSON pages, by path
        self.streaming = 0  # replies under way
        self._script = deque()
        self._ids = count(1)

    def script(self, *replies):
        self._script.extend(replies)

    def settings(self, **more):
        """The `[model]` section that points here."""
        protocol = {} if self.protocol == "chat" else {"protocol": self.protocol}
        return {"base_url": self.url, "name": self.name, "api_key": "test-model-key"} | protocol | more

    async def __aenter__(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._page)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    async def _page(self, request):
        if request.method == "POST" and request.path in self.routes:
            return await self._answer(request)
        listing = {"object": "list", "data": [{"id": self.name, "context_length": self.context}]}
        page = ({"/v1/models": listing} | self.pages).get(request.path)
        return web.json_response(page) if page else self._error(Reply(status=404, error="no such page"))

    def _error(self, reply):
        error = {"message": reply.error, "type": "api_error"}
        body = {"type": "error", "error": error} if isinstance(reply.error, str) else reply.error
        if isinstance(body, bytes):
            return web.Response(body=body, status=reply.status, headers=reply.headers)
        return web.json_response(body, status=reply.status, headers=reply.headers)

    async def _answer(self, request):
        body = json.loads(raw := await request.read())
        self.requests.append(body)
        self.headers.append(request.headers)
        size, fault = len(raw) // 4, pairing_fault(body)
        if size > self.context and b"base64" not in raw:
            fault = f"This model's maximum context length is {self.context} tokens. You sent {size}."
        if fault:
            self.rejected.append(fault)
            return self._error(Reply(status=400, error=fault))
        if refusal := next(filter(None, (rule(body) for rule in self.rules)), None):
            self.rejected.append(refusal.error)
            return self._error(refusal)
        reply = self._script.popleft() if self._script else self.respond(body)
        reply = await reply if inspect.isawaitable(reply) else reply
        reply = Reply(reply) if isinstance(reply, str) else reply
        for habit in self.habits:
            reply = habit(body, reply)
        if reply.status != 200:
            return self._error(reply)
        self.streaming += 1
        try:
            return await self._stream(request, reply, size)
        finally:
            self.streaming -= 1

    async def _stream(self, request, reply, size):
        calls = [
            (f"call_{request.url.port}_{next(self._ids)}", name, a if isinstance(a, str) else json.dumps(a))
            for name, a in reply.calls
        ]
        usage = reply.usage or (size, len(reply.text) // 4 + 10 * len(calls) + 1, 0)
        events, protocol = reply.events, self.routes[request.path]
        if events is None:
            events = list(getattr(model_streams, protocol)(self.name, reply, calls, usage))
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"} | reply.headers)
        await response.prepare(request)
        middle = (len(events) - (2 if protocol == "chat" else 1)) // 2
        try:
            for index, event in enumerate(events):
                if index == middle and reply.stall:
                    await reply.stall.wait()
                if index == middle and reply.cut:
                    request.transport.close()
                    return response
                if isinstance(event, dict):
                    name = f"event: {event['type']}\n" if "type" in event else ""
                    event = f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()
                await response.write(event)
                if reply.pace:
                    await asyncio.sleep(reply.pace)
            await response.write_eof()
        except ConnectionError:
            pass  # the client hung up
        return response
