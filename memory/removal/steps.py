"""A plan as small writes, so that nobody waits long for the database."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from sqlalchemy import Connection, func, select

from memory import inbox, lanes, provenance, sessions
from memory.inbox import Turn
from memory.removal import holders
from memory.removal.holders import Held
from memory.removal.plan import Plan
from memory.schema import batches
from memory.store import STEP_SECONDS
from memory.transcripts import messages

Step = Callable[[Connection], object]  # it is run again for as long as it returns `True`
ROWS = 100  # in one step


def changing(plan: Plan) -> Iterator[Step]:
    """The farthest copy first: after a crash, the same plan is found again from what is left."""
    for change in reversed(plan.changes.values()):
        if change.holder is not holders.FILE:
            yield partial(_change, plan, change)


def removing(plan: Plan) -> Iterator[Step]:
    for name, ids in reversed(plan.removed.items()):
        for some in batches(sorted(ids), ROWS):
            yield partial(_remove, name, some)


def refreshing(plan: Plan, sparing: int | None) -> Iterator[Step]:
    for some in batches(plan.touched, ROWS):
        yield partial(_refresh, plan, some, sparing)


def run_some(db: Connection, steps: deque[Step]) -> bool:
    """One transaction's worth. Returns whether any is left."""
    deadline = time.monotonic() + STEP_SECONDS
    while steps and time.monotonic() < deadline:
        if steps[0](db) is not True:
            steps.popleft()
    return bool(steps)


def _remove(table_name: str, ids: Sequence[int], db: Connection) -> None:
    if holder := holders.named(db, table_name):
        holders.remove(db, holder, ids)


def _change(plan: Plan, change: Held, db: Connection) -> None:
    holders.store(db, change)
    if change.holder.table is messages:
        if (change.row["detail"] or {}).get(
            "tool_calls"
        ):  # what one sent elsewhere may have lost fewer words
            provenance.widen(db, messages.name, [change.row["id"]])
        for edge in provenance.into(db, messages.name, [change.row["id"]]):
            if (edge.copy_id, edge.part) in plan.blanked:
                provenance.detach(db, messages.name, [edge.copy_id], edge.part)


def _refresh(plan: Plan, scopes: Sequence[int], sparing: int | None, db: Connection) -> None:
    """Prompts are built anew, and work in progress goes on from what is stored now.

    A call with side effects is left to end, or its outcome would be unknown. Its turn then finds that its
    epoch is over. One that was given the words is not, as it could write or send them at any later time.
    """
    sessions.end_epochs(db, scopes)
    for turn in inbox.unfinished_in(db, scopes):
        if turn.id == sparing or lanes.is_immediate(turn.lane):
            continue
        # One that waits for a slot has been read already, with the words that it quotes.
        if turn.owner is None and (inbox.inbox.name, turn.id) not in plan.changes:
            continue
        calls = _calls_under_way(db, turn)
        if not calls or any(_loses_words(plan, *call) for call in calls):
            inbox.restart(db, turn)
            plan.cut_short += [turn] if calls else []


def _calls_under_way(db: Connection, turn: Turn) -> list[tuple[int, int]]:
    """Those with side effects: each as the message that asks for it, and its place there."""
    if not turn.begun:
        return []
    begun = [(int(asking), int(index)) for asking, _, index in (key.partition(".") for key in turn.begun)]
    last = begun[-1][0]
    session = select(messages.c.session).where(messages.c.id == last).scalar_subquery()
    results = select(func.count()).where(messages.c.session == session, messages.c.id > last)
    ended = db.scalar(results.where(messages.c.role == "tool")) or 0
    return [(asking, index) for asking, index in begun if asking == last and index >= ended]


def _loses_words(plan: Plan, asking: int, index: int) -> bool:
    if not (change := plan.changes.get((messages.name, asking))):
        return False
    before, after = (row["detail"]["tool_calls"][index] for row in (change.stored, change.row))
    return bool(before != after)
