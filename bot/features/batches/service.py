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
from bot.app import App
from bot.errors import UserError
from bot.features.batches.turns import BATCH, SOURCE, BatchPrompt
from memory import inbox, lanes, sessions, text_files, transcripts
from memory.scopes import OPERATOR

MAX_BYTES = 100 << 20


class InputLine(Struct):
    prompt: str
    id: str | int | None = None


class BatchItem(Struct, frozen=True):
    id: str | int
    prompt: str
    key: str  # the same in every run, wherever in the file its line moves


def read_items(path: Path, longest: int) -> list[BatchItem]:
    try:
        with path.open("rb") as file:
            if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise UserError(f"{path} is larger than {MAX_BYTES >> 20} MB; split it")
        lines = text_files.decode(data).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    except UnicodeError:
        raise UserError(f"{path} is not a text file") from None
    numbered = [(number, text.strip()) for number, text in enumerate(lines, 1) if text.strip()]
    if not numbered:
        raise UserError(f"{path} holds no prompts")
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or numbered[0][1].startswith('{"')
    items = []
    seen = Counter[str]()
    for number, text in numbered:
        try:
            line = msgspec.json.decode(text, type=InputLine) if is_json else InputLine(text)
        except (msgspec.DecodeError, RecursionError) as error:
            raise UserError(f'{path}, line {number}: {error}. A line is {{"prompt": "..."}}') from None
        if "\0" in line.prompt:
            raise UserError(f"{path}, line {number}: it holds a NUL character")
        if not 0 < len(line.prompt.strip()) <= longest:
            raise UserError(f"{path}, line {number}: a prompt is text of 1 to {longest:,} characters")
        seen[digest := _digest(line.id, line.prompt)] += 1
        items.append(
            BatchItem(number if line.id is None else line.id, line.prompt, f"{digest}.{seen[digest]}")
        )
    return items


class Batch:
    def __init__(self, app: App, name: str, model: str, tools: tuple[str, ...] | None) -> None:
        known = app.agent.toolbox.names
        if unknown := [tool for tool in tools or () if tool not in known]:
            raise UserError(f"There is no tool {unknown[0]}. The tools are: {', '.join(known)}.")
        self._app = app
        self._model = model
        self._tools = tools
        self._id = _digest(name, model, tools)

    async def run(
        self, items: Sequence[BatchItem], at_once: int, report: Callable[[BatchItem, str], None]
    ) -> None:
        """`report` is called with each item, and with why it failed if it did."""
        if not self._app.locks.take(f"{SOURCE}-{self._id}"):
            raise UserError("This batch is already running.")
        waiting = iter(items)
        prefix = lanes.batch(self._id)
        await self._app.start(lambda source, lane: lane.startswith(prefix), delivers=lambda address: False)

        async def work() -> None:
            for item in waiting:
                report(item, _failure(await self._finish(item)))

        await asyncio.gather(*(work() for _ in range(at_once)))

    def trajectory(self, db: Connection, item: BatchItem) -> dict[str, Any]:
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

    async def _finish(self, item: BatchItem) -> Row[Any]:
        """A prompt that failed in an earlier run gets a new turn."""
        app = self._app
        tries = await app.store.read(self._tries, item)
        if not tries or (tries[-1].finished and tries[-1].state != "done"):
            key = self._key(item, len(tries))
            task = BatchPrompt(item.prompt, self._model, self._tools)
            new = BATCH.turn(task, source=SOURCE, source_id=key, lane=key, scope=OPERATOR, author=OPERATOR)
            await app.store.write(inbox.add, new)
        else:
            key = tries[-1].source_id
        while True:
            await app.activity.until(lambda: app.sessions.settled(key))
            if (turn := await app.store.read(inbox.find, SOURCE, key)) and turn.finished:
                return turn
            await asyncio.sleep(0.1)  # `mynah serve` has taken it

    def _key(self, item: BatchItem, earlier_tries: int) -> str:
        return lanes.batch(self._id, f"{item.key}:{earlier_tries}")

    def _tries(self, db: Connection, item: BatchItem) -> list[Row[Any]]:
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
