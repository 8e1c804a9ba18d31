"""Text from outside: how it is marked, how long it stays in the prompt, and who is shown what of a session.

Outside text is whatever a member did not write: forwards, guests' words, attachments, pages and the like.
"""

import re
import time
from collections.abc import Sequence

from msgspec.structs import replace

from memory.inbox import Turn
from memory.people import Role
from memory.sessions import Epoch, Summary
from memory.transcripts import Entry

FRESH_SECONDS = 3600  # a new epoch leaves out the outside text that is older
MOST_UNREAD = 10
FENCED = re.compile(r"<untrusted>\n.*?\n</untrusted>", re.S)
LEFT_OUT = "[Older outside text is left out. If you need it, read the file, search, or make the call again.]"
FOR_ADMINS = "[This result is only for admins.]"


def own_words(text: str) -> str:
    return FENCED.sub("", text).strip()


def visible(
    history: list[Entry], turn: Turn, epoch: Epoch | None, role: Role | None, since: float
) -> list[Entry]:
    """The history as the model sees it for a reader with this role, who joined at `since`."""
    entries = _this_turn_last(history, turn.id)
    if role in (None, "guest"):
        entries = _for_a_guest(entries, turn, since)
    if role != "admin":
        entries = without_admins_results(entries)
    unread = _unread(entries, epoch)
    return [_aged(e, epoch) if _is_marked(e) and e.id not in unread else e for e in entries]


def is_relayed(entry: Entry) -> bool:
    """Whether somebody sent it here from another chat."""
    return entry.role == "assistant" and bool(entry.sender) and entry.detail.untrusted and not entry.turn


def is_tainted(entries: Sequence[Entry], summary: Summary | None, epoch: Epoch | None) -> bool:
    if summary and summary.untrusted and summary.made >= _fresh_since(epoch):
        return True
    return any(map(_is_marked, entries))


def taints_summary(previous: Summary | None, entries: Sequence[Entry]) -> bool:
    """A summary is the model's own words, so it keeps the mark only while it is fresh."""
    is_fresh = previous is not None and previous.untrusted and previous.made > time.time() - FRESH_SECONDS
    return is_fresh or any(map(_is_marked, entries))


def without_admins_results(entries: Sequence[Entry]) -> list[Entry]:
    return [replace(entry, text=FOR_ADMINS) if entry.detail.admins_only else entry for entry in entries]


def _this_turn_last(entries: list[Entry], turn: int) -> list[Entry]:
    """A reminder can join the session while a turn waits. The model must not take it for its own answer."""
    start = next((place for place, entry in enumerate(entries) if entry.turn == turn), len(entries))
    return entries[:start] + sorted(
        entries[start:], key=lambda e: e.turn == turn or e.role != "assistant" or bool(e.turn)
    )


def _is_marked(entry: Entry) -> bool:
    return entry.detail.untrusted or entry.detail.outside


def _fresh_since(epoch: Epoch | None) -> float:
    return epoch.began - FRESH_SECONDS if epoch else 0


def _unread(entries: Sequence[Entry], epoch: Epoch | None) -> set[int]:
    """The last relayed messages that came since the chat's old turns. People answer hours later."""
    since = _fresh_since(epoch)
    answered = max((entry.id for entry in entries if entry.role == "user" and entry.time < since), default=0)
    old = [entry.id for entry in entries if entry.id > answered and entry.time < since and is_relayed(entry)]
    return set(old[-MOST_UNREAD:])


def _aged(entry: Entry, epoch: Epoch | None) -> Entry:
    """Replace expired outside text and clear its mark. A guest's words are not fenced, so they stay."""
    if not epoch or not 0 < entry.id <= epoch.after or entry.time >= _fresh_since(epoch):
        return entry
    text, fences = FENCED.subn(LEFT_OUT, entry.text)
    context = FENCED.sub(LEFT_OUT, entry.detail.context)
    outside = entry.detail.outside and (not fences or (entry.detail.by_guest and bool(own_words(entry.text))))
    return replace(
        entry, text=text, detail=replace(entry.detail, context=context, untrusted=False, outside=outside)
    )


def _for_a_guest(entries: Sequence[Entry], turn: Turn, since: float) -> list[Entry]:
    """Their own turns, and what the room has seen since they came."""
    earlier = {entry.turn for entry in entries if entry.time < since and entry.turn}
    shown = []
    for entry in entries:
        if entry.author == turn.author and entry.turn:
            shown.append(entry)
        elif entry.time >= since and entry.turn not in earlier and entry.role != "tool":
            shown.append(replace(entry, detail=replace(entry.detail, notes="", tool_calls=[], opaque=None)))
    return shown
