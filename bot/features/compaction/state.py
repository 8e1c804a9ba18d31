"""Where a session's compaction stands, and the transaction that moves it on."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from sqlalchemy import Connection

from agent.refusals import without_refused
from bot.features.compaction import plan
from memory import compactions, sessions, transcripts
from memory.compactions import Round
from memory.sessions import Session, Summary
from memory.transcripts import Entry

WORTHWHILE = 0.1  # of the prompt: two rounds in a row that save less stop the attempts
FIRST_BACK_OFF = 60
LONGEST_BACK_OFF = 3600


@dataclass
class State:
    session: Session
    head: list[Entry]
    rest: list[Entry]  # what the summary does not cover
    unread: list[Entry]  # covered by a summary that was made without a model, so no model has read them
    rounds: list[Round]
    parent: Round | None  # the round that made the current summary

    @cached_property
    def tokens(self) -> int:
        return plan.history_tokens(self.session, self.head + self.rest)

    @property
    def failures(self) -> int:
        return len(list(takewhile(lambda made: made.outcome != "done", self.rounds)))

    @property
    def backing_off(self) -> bool:
        failed = [made for made in self.rounds[: self.failures] if made.outcome == "failed"]
        pause = min(FIRST_BACK_OFF * 2 ** (len(failed) - 1), LONGEST_BACK_OFF)
        return bool(failed) and abs(time.time() - failed[0].time) < pause

    @property
    def futile(self) -> bool:
        done = [made for made in self.rounds[:2] if made.outcome == "done"]
        return len(done) == 2 and all(made.after > made.before * (1 - WORTHWHILE) for made in done)


def load_state(db: Connection, session_id: int) -> State | None:
    session = sessions.get(db, session_id)
    if session is None:
        return None
    rounds = compactions.latest(db, session_id)
    summary = session.summary

    def after(*span: int) -> list[Entry]:
        return without_refused(transcripts.after(db, session_id, *span))  # or a summary would bring it back

    if summary is None:
        return State(session, [], after(), [], rounds, None)
    parent = next(iter(compactions.latest(db, session_id, 1, summary.covers)), None)
    unread = after(parent.digested, summary.covers) if parent else []
    return State(session, after(0, summary.head), after(summary.covers), unread, rounds, parent)


def store_round(
    db: Connection,
    seen: Session,
    summary: Summary | None,
    made: Round,
    read: Sequence[int],
    copies: Sequence[Entry],
) -> bool:
    """Nothing is stored if what was summarised has meanwhile been undone, erased or summarised by another."""
    now = load_state(db, seen.id)
    if now is None or now.session.summary != seen.summary:
        return False
    if not {entry.id for entry in now.head + now.unread + now.rest}.issuperset(read):
        return False
    compactions.add(db, seen.scope, seen.id, made)
    if summary:
        sessions.set_summary(db, seen.id, summary)
        if copies:
            transcripts.append(db, seen.scope, seen.id, copies)
    return summary is not None
