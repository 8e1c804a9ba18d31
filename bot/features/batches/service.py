"""Runs a file of prompts as ordinary turns of the operator's, and reads their trajectories back."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, Row

from agent import prompt
from agent.conversation import Profile
from bot.app import App
from bot.errors import UserError
from bot.gateway.turns import Reply, Run
from memory import inbox, lanes, sessions, transcripts
from memory.inbox import Turn
from memory.scopes import OPERATOR, Audience

SOURCE = "batch"
MAX_BYTES = 100 << 20


class Line(Struct):
    prompt: str
    id: str | int | None = None


class Item(Struct, frozen=True):
    id: str | int
    prompt: str
    key: str  # the same in every run, wherever in the file its line moves


def read_items(path: Path, longest: int) -> list[Item]:
    try:
        with path.open("rb") as file:
            if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise UserError(f"{path} is larger than {MAX_BYTES >> 20} MB; split it")
        lines = data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not saved as UTF-8") from None
    numbered = [(number, text.strip()) for number, text in enumerate(lines, 1) if text.strip()]
    if not numbered:
        raise UserError(f"{path} holds no prompts")
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or numbered[0][1].startswith('{"')
    items, seen = [], Counter[str]()
    for number, text in numbered:
        try:
            line = msgspec.json.decode(text, type=Line) if is_json else Line(text)
        except (msgspec.DecodeError, RecursionError) as error:
            raise UserError(f'{path}, line {number}: {error}. A line is {{"prompt": "..."}}') from None
        if "\0" in line.prompt:
            raise UserError(f"{path}, line {number}: it holds a NUL character; save the file as UTF-8 text")
        if not 0 < len(line.prompt.strip()) <= longest:
            raise UserError(f"{path}, line {number}: a prompt is text of 1 to {longest:,} characters")
        seen[digest := _digest(line.id, line.prompt)] += 1
        items.append(Item(number if line.id is None else line.id, line.prompt, f"{digest}.{seen[digest]}"))
    return items


async def answer(app: App, run: Run) -> Reply:
    task = run.turn.payload
    run.wait = None  # running the batch again retries what failed
    run.audience = Audience(run.turn.scope, sealed=True)  # trajectories are made to be passed on
    tools = None if task["tools"] is None else tuple(task["tools"])
    profile = Profile(model=task["model"], tools=tools, recall=False, searchable=False)
    return await app.responder.answer_prompt(run, task["prompt"], profile, purpose=SOURCE)


class Batch:
    def __init__(self, app: App, name: str, model: str, tools: Sequence[str] | None) -> None:
        self._app = app
        self._settings = {"model": model, "tools": tools}
        self._name = f"{SOURCE}-{_digest(name, model, tools)}"

    async def run(self, items: Sequence[Item], at_once: int, report: Callable[[Item, str], None]) -> None:
        """`report` is told of each item, with why it failed if it did."""
        app, waiting = self._app, iter(items)
        if not app.locks.take(self._name):
            raise UserError("This batch is already running.")
        await app.start(lambda source, lane: lane.startswith(self._name), delivers=lambda address: False)

        async def work() -> None:
            for item in waiting:
                report(item, _failure(await self._finish(item)))

        await asyncio.gather(*(work() for _ in range(at_once)))

    def trajectory(self, db: Connection, item: Item) -> dict[str, Any]:
        """The messages are in the form of OpenAI's Chat Completions."""
        turn = self._tries(db, item)[-1]
        session = sessions.find_current(db, OPERATOR, lanes.run(turn.lane, turn.id))
        entries = transcripts.after(db, session.id) if session else []
        system = [{"role": "system", "content": session.epoch.system}] if session and session.epoch else []
        return {
            "id": item.id,
            "prompt": item.prompt,
            "reply": entries[-1].text if entries and turn.state == "done" else None,
            "error": _failure(turn) or None,
            "messages": [*system, *_as_messages(entries, self._app.home)],
        }

    async def _finish(self, item: Item) -> Row[Any]:
        """A prompt that failed in an earlier run gets a new turn."""
        app = self._app
        tries = await app.store.read(self._tries, item)
        if not tries or (tries[-1].finished and tries[-1].state != "done"):
            key = self._key(item, len(tries))
            payload = self._settings | {"prompt": item.prompt}
            new = Turn(
                source=SOURCE,
                source_id=key,
                kind=SOURCE,
                lane=key,
                scope=OPERATOR,
                author=OPERATOR,
                payload=payload,
            )
            await app.store.write(inbox.add, new)
        else:
            key = tries[-1].source_id
        while True:
            await app.activity.until(lambda: app.sessions.settled(key))
            if (turn := await app.store.read(inbox.find, SOURCE, key)) and turn.finished:
                return turn
            await asyncio.sleep(0.1)  # `mynah serve` has taken it

    def _key(self, item: Item, earlier_tries: int) -> str:
        return f"{self._name}:{item.key}:{earlier_tries}"

    def _tries(self, db: Connection, item: Item) -> list[Row[Any]]:
        turns: list[Row[Any]] = []
        while turn := inbox.find(db, SOURCE, self._key(item, len(turns))):
            turns.append(turn)
        return turns


def _failure(turn: Row[Any]) -> str:
    return "" if turn.state == "done" else str(turn.reason or turn.state)


def _digest(*parts: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=12).hexdigest()


def _as_messages(entries: Sequence[transcripts.Entry], home: Path) -> Iterator[dict[str, Any]]:
    for message in prompt.messages(entries, None, 0, home, tools=True):
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
        more = {"tool_calls": calls, "tool_call_id": message.tool_call_id}
        yield {"role": message.role, "content": message.text} | {k: v for k, v in more.items() if v}
