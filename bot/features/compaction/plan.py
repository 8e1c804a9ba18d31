"""How large a prompt may grow, and where a history is cut."""

import secrets
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from agent.models.tokens import FRAME, IMAGE, clip, estimate_tokens
from memory.sessions import Session, Summary
from memory.transcripts import Detail, Entry, ToolCall

BACKGROUND_AT = 0.5
FORCED_AT = 0.85
COSTLY = 80_000  # tokens; history beyond this costs much and helps little, however large the window
SHORTEST = 150  # tokens that a summary may always have
RESTATED = "[Repeated from above. Carry on with it; what the summary lists as done needs no redoing.]"


class TokenBudget(Struct, frozen=True):
    """A window, and how it is shared out. All sizes are in tokens."""

    window: int
    fixed: int  # the system prompt and the tools

    @property
    def history(self) -> int:
        """A longer history is summarised in the background."""
        comfortable = min(int(self.window * BACKGROUND_AT), COSTLY) - self.fixed
        return max(comfortable, min((self.window - self.fixed) // 4, COSTLY), 200)

    @property
    def most(self) -> int:
        """A longer history is summarised before the next call."""
        return max(int(self.window * FORCED_AT) - self.fixed, 200)

    @property
    def summary(self) -> int:
        return max(SHORTEST, min(self.history * 3 // 10, 3000))


def entry_tokens(entry: Entry, epoch_after: int | None = None) -> int:
    """Notes and images count only within their epoch; by default, as after a new summary, they do not."""
    detail = entry.detail
    tokens = FRAME + estimate_tokens(entry.text)
    if entry.role == "user":
        tokens += estimate_tokens(detail.context)
        if epoch_after is not None and (not entry.id or entry.id > epoch_after):
            tokens += estimate_tokens(detail.notes) + IMAGE * len(detail.images)
    for call in detail.tool_calls:
        tokens += FRAME + estimate_tokens(call.name + call.arguments)
    return tokens


def summary_tokens(summary: Summary) -> int:
    return estimate_tokens(summary.text) + 40  # the words that frame it


def history_tokens(session: Session, history: Sequence[Entry]) -> int:
    after = session.epoch.after if session.epoch else None
    summary = summary_tokens(session.summary) if session.summary else 0
    return summary + sum(entry_tokens(entry, after) for entry in history)


def head_length(history: Sequence[Entry], tokens: int) -> int:
    """The first exchange often says what the whole conversation is for, so it stays if it is short."""
    end = next((index for index, entry in enumerate(history) if index and entry.role == "user"), 0)
    return end if sum(map(entry_tokens, history[:end])) <= tokens else 0


def tail_start(history: Sequence[Entry], tokens: int) -> int:
    """The earliest user message from which the rest fits. No call is open there, so none loses its result."""
    start = len(history)
    for index in reversed(range(len(history))):
        tokens -= entry_tokens(history[index])
        if tokens < 0:
            break
        if history[index].role == "user":
            start = index
    return start


def last_turn_start(history: Sequence[Entry]) -> int:
    """The first user message of the latest turn. A turn that was steered has several."""
    asks = [index for index, entry in enumerate(history) if entry.role == "user"]
    if not asks:
        return len(history)
    turn = history[asks[-1]].turn
    return next(index for index in asks if history[index].turn == turn) if turn else asks[-1]


def restated(turn: Sequence[Entry], tokens: int) -> list[Entry]:
    """For a turn that is too large by itself: copies of its requests and its last step, clipped to fit."""
    asks = [entry for entry in turn if entry.role == "user"]
    last = max((index for index, entry in enumerate(turn) if entry.detail.tool_calls), default=None)
    copies = []
    share = tokens // (1 if last is None else 2) // max(len(asks), 1)
    for ask in asks:
        text = clip(ask.text, share)
        context = ask.detail.context.removeprefix(RESTATED).strip()
        context = clip(context, max(share - estimate_tokens(text), 40))
        images = ask.detail.images[: (share - estimate_tokens(text + context)) // IMAGE]
        context = context if last is None else f"{RESTATED}\n{context}"
        copies.append(_copy(ask, text, Detail(context=context, images=images)))
    if last is None:
        return copies
    results = [entry for entry in turn[last:] if entry.role == "tool"]
    share = max(tokens - sum(map(entry_tokens, copies)), 0) // max(len(results), 1)
    calls = []
    for call in turn[last].detail.tool_calls:
        arguments = call.arguments if estimate_tokens(call.arguments) < max(share // 3, 30) else "{}"
        calls.append(ToolCall(f"call_{secrets.token_hex(8)}", call.name, arguments))
    step = [_copy(turn[last], "", Detail(tool_calls=calls))]
    for call, result in zip(calls, results, strict=False):
        text = clip(result.text, share - estimate_tokens(call.arguments))
        step.append(_copy(result, text, replace(result.detail, tool_call_id=call.id)))
    return copies + step


def _copy(entry: Entry, text: str, detail: Detail) -> Entry:
    copy = replace(entry, id=0, text=text, detail=detail, source_id=None, searchable=False)
    return copy.made_from([entry.source], "text" if text else "read")
