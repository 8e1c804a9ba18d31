"""The tool calls of one model reply: which run together, what a crash leaves of them, and their results."""

import asyncio
import dataclasses
import os.path
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath
from typing import Self

from msgspec.structs import replace
from sqlalchemy import Connection

from agent import file_records, prompt, workspace
from agent.conversation import Conversation
from agent.guardrails import Guardrails
from agent.tool_calls import call_tool, together
from agent.tools.base import Arguments, Result, Tool, ToolError
from agent.tools.toolbox import UnknownTool
from memory import inbox, locks, provenance
from memory.chats import files, outside
from memory.inbox import Superseded
from memory.provenance import Source
from memory.transcripts import Detail, Entry, ToolCall

PARALLEL = 8
WITHHELD = "The call has ended. Its output is withheld, as a file that it named was erased meanwhile."
OUTCOME_UNKNOWN = "This call was cut short, so its outcome is unknown. Check before you repeat it."


@dataclasses.dataclass
class PendingCall:
    asked: ToolCall
    key: str  # providers reuse their call ids; this is unique
    tool: Tool | None = None
    arguments: Arguments = dataclasses.field(default_factory=dict)
    error: ToolError | None = None

    @property
    def name(self) -> str:
        return self.tool.name if self.tool else self.asked.name

    @property
    def reads(self) -> bool:
        return self.tool is None or self.tool.effect == "read"

    @property
    def uses_files(self) -> bool:
        """False for the call that starts a sub-agent, whose own calls are tracked instead."""
        if not self.tool or self.tool.resumable:
            return False
        return self.tool.effect == "execute" or self.tool.paths is not None or "path" in self.arguments

    @property
    def paths(self) -> list[PurePosixPath] | None:
        """What a write touches, if that is known."""
        if not self.tool or self.tool.effect != "write" or not self.tool.paths:
            return None
        paths = [PurePosixPath(os.path.normpath(path)) for path in self.tool.paths(self.arguments)]
        return None if any(path.is_absolute() for path in paths) else paths


def batches(calls: Sequence[PendingCall]) -> Iterator[list[PendingCall]]:
    """Runs of reads, runs of writes to different paths, and all else alone."""
    batch: list[PendingCall] = []
    for call in calls:
        if batch and (len(batch) == PARALLEL or not all(_independent(call, other) for other in batch)):
            yield batch
            batch = []
        batch.append(call)
    yield batch


def _independent(one: PendingCall, other: PendingCall) -> bool:
    if one.paths is None or other.paths is None:
        return one.reads and other.reads
    return not any(a.is_relative_to(b) or b.is_relative_to(a) for a in one.paths for b in other.paths)


def _reads_outside(db: Connection, scope: int, call: PendingCall, named: Sequence[Source]) -> bool:
    return outside.is_among(db, named) or outside.may_be_read_by(db, scope, str(call.arguments))


class ToolStep:
    def __init__(self, conversation: Conversation, calls: list[PendingCall]) -> None:
        self._conversation = conversation
        self._agent = conversation.agent
        self._context = conversation.context
        self._calls = calls
        self.names = [call.name for call in calls]

    @classmethod
    async def pending(cls, conversation: Conversation) -> Self | None:
        """The turn's calls that have no result yet."""
        entries = conversation.this_turn
        position = max((i for i, entry in enumerate(entries) if entry.detail.tool_calls), default=None)
        if position is None:
            return None
        asking = entries[position]
        calls = [
            PendingCall(asked, f"{asking.id}.{index}") for index, asked in enumerate(asking.detail.tool_calls)
        ]
        calls = calls[len(prompt.results_of(entries, position)) :]
        for call in calls:
            try:
                call.tool, call.arguments = await conversation.agent.toolbox.resolve(
                    conversation.context, call.asked.name, call.asked.arguments
                )
            except ToolError as error:
                call.error = error
        return cls(conversation, calls) if calls else None

    async def run(self, guardrails: Guardrails) -> str:
        """Run the calls and store their results in order. Returns why the turn must halt, if it must."""
        halt, free = "", True
        for batch in batches(self._calls):
            if halt:
                results = [Result("Not run: the turn was halted.", failed=True)] * len(batch)
            else:
                results = await together([self._result(call) for call in batch])
            entries = []
            for call, result in zip(batch, results, strict=True):
                name = "a tool that does not exist" if isinstance(call.error, UnknownTool) else call.name
                intervention = guardrails.judge(
                    name,
                    call.asked.arguments,
                    result.text,
                    failed=result.failed,
                    changes_things=not call.reads,
                )
                halt = halt or intervention.halt
                free = free and result.free
                warnings = [intervention.warning]
                if call is self._calls[-1]:
                    guardrails.steps_left += free
                    warnings.append(guardrails.budget_warning())
                entries.append(await self._entry(call, result, warnings))
            await self._conversation.add(entries)
            if batch[-1] is not self._calls[-1] and await self._conversation.is_outdated():
                raise Superseded  # the calls that are left may have lost some of their words
        return halt

    async def _result(self, call: PendingCall) -> Result:
        if call.tool is None:
            return Result(str(call.error), failed=True)
        turn, store = self._context.turn, self._context.store
        repeatable = call.reads or call.tool.effect == "ask" or call.tool.resumable
        if not repeatable and call.key in (turn.begun or ()):
            return Result(OUTCOME_UNKNOWN, failed=True)

        async def mark_begun() -> None:
            turn.begun = [*(turn.begun or ()), call.key]
            await store.write(locks.under(inbox.change, locks.scope(turn.scope)), turn, begun=turn.begun)

        context = dataclasses.replace(self._context, call=call.key)
        on_start = None if repeatable else mark_begun
        running = partial(call_tool, self._agent, context, call.tool, call.arguments, on_start)
        if not call.uses_files:
            return await running()
        read = await store.read(files.named_in, turn.scope, str(call.arguments))
        only_writes = call.tool.effect == "write"
        outside_files = not only_writes and await store.read(_reads_outside, turn.scope, call, read)
        written = [] if call.reads else call.tool.paths(call.arguments) if call.tool.paths else ["."]
        tainting = outside_files or context.tainted or bool(call.arguments.get("network"))
        async with file_records.recording(context, written, read, outside=tainting):
            result = await running()
            if len(await store.read(provenance.still_valid, read)) < len(read):
                return replace(result, text=WITHHELD, sources=())
        named = await store.read(files.named_in, turn.scope, f"{call.arguments}\n{result.text}")
        return replace(result, sources=[*result.sources, *named], untrusted=result.untrusted or outside_files)

    async def _entry(self, call: PendingCall, result: Result, warnings: Sequence[str]) -> Entry:
        context = self._context
        name = call.tool.names[-1] if call.tool else call.name
        text = await self._agent.hooks.rewrite("tool_result_persist", context, name, text=result.text)
        untrusted = bool(call.tool and call.tool.untrusted) or result.untrusted
        if result.sources and not untrusted:
            untrusted = await context.store.read(outside.is_among, result.sources)
        # What follows an admin's tool in a turn may have been made from its result.
        earlier = any(entry.detail.admins_only for entry in self._conversation.this_turn)
        admins_only = not context.direct and (earlier or bool(context.admin_tools))
        confirms = result.confirms and context.request is not None and not (untrusted or result.failed)
        if confirms:
            self._conversation.buttons += result.buttons
        else:
            text = await self._clipped(
                call, replace(result, text=text, untrusted=untrusted), keep=not admins_only
            )
            if untrusted:
                text = prompt.fenced("untrusted", text)
            text = "\n\n".join([text, *(f"[{warning}]" for warning in warnings if warning)])
        detail = Detail(
            tool_call_id=call.asked.id,
            failed=result.failed,
            confirms=confirms,
            untrusted=untrusted,
            admins_only=admins_only,
        )
        entry = Entry(role="tool", sender=call.name, text=text, searchable=False, detail=detail)
        return entry.made_from(result.sources)

    async def _clipped(self, call: PendingCall, result: Result, keep: bool) -> str:
        """A step's results share about a quarter of the window. The whole of a longer one is saved."""
        share = self._conversation.capabilities.context // len(self._calls)
        limit = max(200, share if result.whole else min(self._agent.config.result_chars, share))
        text = result.text
        if len(text) <= limit:
            return text
        note = f"{len(text) - limit} of {len(text)} characters are left out here"
        if keep:
            turn = self._context.turn
            path = f".results/{self._context.turn.author}/{call.key}.txt"
            saved = [files.in_workspace(turn.scope, path)]
            await self._context.step(files.add, turn, "saved", saved, result.sources, result.untrusted)
            with suppress(workspace.WorkspaceError):
                await asyncio.to_thread(workspace.write_bytes, self._context.workspace, path, text.encode())
                note += f"; read_file can page through all of it in {path}"
        tail = limit // 4
        return f"{text[: limit - tail]}\n[{note}.]\n{text[-tail:]}"
