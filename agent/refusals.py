"""Finds what a provider refuses in a prompt, whatever its error says, so that the chat can go on without it.

Parts of the prompt are tried by halves. A half that is refused holds a culprit. Two halves that pass alone
and not together are too long.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from agent.context import TurnContext
from agent.models.tokens import estimate_tokens
from agent.models.types import ContentFiltered, ModelError, ModelRejected, Request
from i18n import tr
from i18n.formats import all_of
from memory.sessions import Summary
from memory.transcripts import Entry, ToolCall

LEFT_OUT = "[Left out, because the model's provider refused it.]"
MOST_PROBES = 40  # after these, a half that is refused is left out whole
LARGE = 1000  # tokens; less is never taken for too long
OVERLAP = 100  # characters that the halves of a text share, so that no phrase is in neither


class Prompt(Struct, frozen=True):
    system: str
    summary: Summary | None
    entries: list[Entry]


class Part(Struct, frozen=True):
    """An item that the system prompt lists, a line of the summary, a message's notes, or a message."""

    kind: Literal["item", "summary", "notes", "entry"]
    place: int  # among the lines, or the entries
    tokens: int
    start: float = 0  # with `end`, the share of its text that is meant
    end: float = 1

    def cut(self, text: str) -> str:
        return text[max(int(len(text) * self.start) - OVERLAP, 0) : int(len(text) * self.end) + OVERLAP]


class TooLong(Exception):
    def __init__(self, request: Request) -> None:
        self.request = request


def without_refused(entries: list[Entry], model: str | None = None) -> list[Entry]:
    """With a note in place of what that model has refused, or any model."""

    def holds(refused_by: str) -> bool:
        return bool(refused_by) and model in (None, refused_by)

    shown = []
    for entry in entries:
        if holds(entry.detail.notes_refused_by):
            entry = _with_notes(entry, "")
        shown.append(_left_out(entry) if holds(entry.detail.refused_by) else entry)
    return shown


def with_answers(entries: list[Entry], turn: int) -> list[Entry]:
    """A message that is left out gets a reply, in case it was the lack of one that was refused."""
    shown = []
    for entry, following in zip_longest(entries, entries[1:]):
        shown.append(entry)
        unanswered = following and following.role == "user" and entry.turn != turn
        if entry.text == LEFT_OUT and entry.role != "assistant" and unanswered:
            shown.append(Entry(role="assistant", text="[No reply.]", id=entry.id))
    return shown


def without_lines(text: str, unwanted: Collection[str]) -> str:
    return "\n".join(line for line in text.split("\n") if line not in unwanted)


@dataclass
class Search:
    context: TurnContext
    prompt: Prompt
    to_request: Callable[[Prompt], Request]
    error: ModelError
    probes: int = 0

    async def culprits(self) -> list[Part] | None:
        """Empty if the request passes after all; `None` if its content is not at fault. Raises `TooLong`."""
        parts = _parts(self.prompt)
        if not self._is_worth_it(parts) or await self._is_refused([]):
            return None
        if not await self._is_refused(parts):
            return []
        # What has come since the model last answered is the likeliest.
        answered = max((at for at, e in enumerate(self.prompt.entries) if e.role == "assistant"), default=-1)
        new = [part for part in parts if part.kind in ("notes", "entry") and part.place > answered]
        if 0 < len(new) < len(parts) and await self._is_refused(new):
            parts = new
        return await self._among(parts)

    def lines(self, parts: Sequence[Part], kind: Literal["item", "summary"]) -> set[str]:
        summary = self.prompt.summary
        lines = (self.prompt.system if kind == "item" else summary.text if summary else "").split("\n")
        return {lines[part.place] for part in parts if part.kind == kind}

    def entries(self, parts: Sequence[Part], kind: Literal["notes", "entry"]) -> list[Entry]:
        return [self.prompt.entries[part.place] for part in parts if part.kind == kind]

    def describe(self, parts: Sequence[Part]) -> str:
        """In words that quote none of it."""
        entries = self.entries(parts, "entry")
        steps = {e.id for e in entries if e.role == "tool" or e.detail.tool_calls}
        said = len({entry.id for entry in entries} - steps)
        kinds = {part.kind for part in parts}
        names = {
            tr("an earlier message") if said == 1 else tr("{said} earlier messages", said=said): said,
            tr("a tool's call or result"): steps,
            tr("a part of this chat's summary"): "summary" in kinds,
            tr("something that I remember"): kinds & {"item", "notes"},
        }
        return all_of(name for name, applies in names.items() if applies)

    def _is_worth_it(self, parts: Sequence[Part]) -> bool:
        if isinstance(self.error, ContentFiltered):
            return True
        if isinstance(self.error, ModelRejected):
            own = [part for part in parts if part.kind != "item"]
            return len(own) > 1 or sum(part.tokens for part in own) >= LARGE
        # Such an error is taken for an outage until it has outlasted some waits, or a whole turn.
        turn = self.context.turn
        earlier = [entry for entry in self.prompt.entries if entry.turn and entry.turn != turn.id]
        return self.error.unexplained and (
            turn.attempt > 2 or bool(earlier and earlier[-1].role != "assistant")
        )

    async def _among(self, parts: list[Part], beside: Sequence[Part] = ()) -> list[Part]:
        """`parts` are refused together with `beside`, which passes alone."""
        may_be_too_long = not (beside or isinstance(self.error, ContentFiltered))
        may_be_too_long &= sum(part.tokens for part in parts) >= LARGE
        if self.probes >= MOST_PROBES or (len(parts) == 1 and not may_be_too_long):
            return parts
        older, newer = _halves(parts)
        found: list[Part] = []
        for half in (newer, older):
            if await self._is_refused([*beside, *half]):
                found += await self._among(half, beside)
                if len(parts) == 1:
                    break
        if not found and may_be_too_long:
            raise TooLong(self._request(parts))
        return found or await self._among(older, [*beside, *newer])

    async def _is_refused(self, parts: Sequence[Part]) -> bool:
        self.probes += 1
        try:
            await self.context.models.probe(self._request(parts), self.context.spender)
        except ModelError as error:
            if isinstance(error, ModelRejected) or (error.unexplained and self.error.unexplained):
                return True
            raise
        return False

    def _request(self, parts: Sequence[Part]) -> Request:
        """With only these parts. Of their turns, and of this one, the outline stays."""
        prompt, shown = self.prompt, {(part.kind, part.place): part for part in parts}
        lines = enumerate(prompt.system.split("\n"))
        system = "\n".join(line for at, line in lines if not _is_item(line) or ("item", at) in shown)
        summary = prompt.summary
        if summary:
            lines = enumerate(summary.text.split("\n"))
            kept = (part.cut(line) for at, line in lines if (part := shown.get(("summary", at))))
            summary = replace(summary, text="\n".join(kept))
        turns = {entry.turn for kind in ("notes", "entry") for entry in self.entries(parts, kind)}
        entries = [
            _reduced(entry, shown.get(("entry", at)), shown.get(("notes", at)))
            for at, entry in enumerate(prompt.entries)
            if entry.turn in turns or entry.turn == self.context.turn.id
        ]
        return self.to_request(Prompt(system, summary, entries))


def _is_item(line: str) -> bool:
    """Such as a fact or a skill. The rules are never left out."""
    return line.startswith("- ")


def _parts(prompt: Prompt) -> list[Part]:
    lines = enumerate(prompt.system.split("\n"))
    parts = [Part("item", at, 0) for at, line in lines if _is_item(line)]
    lines = enumerate(prompt.summary.text.split("\n") if prompt.summary else ())
    parts += [Part("summary", at, estimate_tokens(line)) for at, line in lines if line]
    for at, entry in enumerate(prompt.entries):
        if entry.detail.notes:
            parts.append(Part("notes", at, estimate_tokens(entry.detail.notes)))
        if entry.text != LEFT_OUT:
            parts.append(Part("entry", at, estimate_tokens(entry.text + entry.detail.context)))
    return parts


def _halves(parts: list[Part]) -> tuple[list[Part], list[Part]]:
    if len(parts) > 1:
        return parts[: len(parts) // 2], parts[len(parts) // 2 :]
    half = replace(parts[0], tokens=parts[0].tokens // 2)
    middle = (half.start + half.end) / 2
    return [replace(half, end=middle)], [replace(half, start=middle)]


def _reduced(entry: Entry, own: Part | None, notes: Part | None) -> Entry:
    detail = entry.detail
    if own:
        entry = replace(
            entry, text=own.cut(entry.text), detail=replace(detail, context=own.cut(detail.context))
        )
    return _with_notes(entry if own else _left_out(entry), notes.cut(detail.notes) if notes else "")


def _with_notes(entry: Entry, notes: str) -> Entry:
    return replace(entry, detail=replace(entry.detail, notes=notes))


def _left_out(entry: Entry) -> Entry:
    """Calls keep a place, since their results need one."""
    count = len(entry.detail.tool_calls)
    calls = [ToolCall(f"call_{entry.id}_{number}", "left_out", "{}") for number in range(count)]
    detail = replace(entry.detail, context="", notes="", images=[], tool_calls=calls, opaque=None)
    return replace(entry, text=LEFT_OUT, detail=detail)
