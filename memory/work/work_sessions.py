"""The sessions in which jobs, webhooks and tasks do their work, one for each run, with their sub-agents'.

Only a lane's last runs keep theirs. What an older run delivered moves to its scope's session of results.
"""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, exists, or_, select, update

from memory import inbox, lanes, provenance, sessions, transcripts
from memory.schema import batches
from memory.transcripts import messages

RUNS_KEPT = 3
BATCH = 40  # runs that are removed in one step
RESULTS_TITLE = "Earlier results of jobs and webhooks"
_table = sessions.sessions


def lanes_with_runs(db: Connection) -> list[tuple[int, str]]:
    """Each with its scope."""
    rows = db.execute(select(_table.c.scope, _table.c.lane))
    return sorted({(scope, parent) for scope, lane in rows if (parent := lanes.parent_of_run(lane))})


def tidy(db: Connection, scope: int, lane: str, keep: int = RUNS_KEPT) -> bool:
    """Keep only the last `keep` finished runs, without their prompts. True if more may remain."""
    # A script runs in the lane's own session, and a team is called from it.
    own_session = sessions.find_current(db, scope, lane)
    runs = _runs(db, scope, lane, own_session.id if own_session else 0)
    unfinished = {turn.id for turn in inbox.in_lane(db, lane)}
    finished = sorted((turn for turn in runs if turn not in unfinished), reverse=True)
    kept = _with_subagents(db, scope, [session for turn in finished[:keep] for session in runs[turn]])
    old = _with_subagents(db, scope, [session for turn in finished[keep:][:BATCH] for session in runs[turn]])
    db.execute(update(_table).where(_table.c.id.in_(kept), _table.c.epoch.is_not(None)).values(epoch=None))
    _remove(db, scope, old)
    if own_session and not (keep or unfinished or old):
        is_used = exists().where(messages.c.session == own_session.id)
        db.execute(delete(_table).where(_table.c.id == own_session.id, ~is_used))
    return bool(old)


def clear(db: Connection, scope: int, lane: str) -> None:
    """For a deleted job. Maintenance removes what a long backlog or an unfinished run leaves."""
    if tidy(db, scope, lane, keep=0):
        tidy(db, scope, lane, keep=0)


def drop_subagents_prompts(db: Connection) -> None:
    """Remove idle sub-agents' stored prompts. One that gets another task builds its prompt again."""
    busy = select(inbox.inbox.c.scope).where(inbox.UNFINISHED)
    idle = _table.c.lane.startswith(lanes.SUBAGENT), _table.c.scope.not_in(busy)
    db.execute(update(_table).where(*idle, _table.c.epoch.is_not(None)).values(epoch=None))


def _runs(db: Connection, scope: int, lane: str, own_session: int) -> dict[int, list[int]]:
    """The latest sessions, by their turn."""
    own = _table.c.lane.startswith(lanes.run(lane), autoescape=True)
    called = _table.c.lane.startswith(lanes.subagent(own_session))
    first_turn = select(messages.c.turn).where(messages.c.session == _table.c.id).limit(1).scalar_subquery()
    query = select(_table.c.id, _table.c.lane, first_turn).where(_table.c.scope == scope, or_(own, called))
    runs: dict[int, list[int]] = {}
    for session, name, turn in db.execute(query.order_by(_table.c.id.desc()).limit(10 * BATCH)):
        if name.startswith(lanes.SUBAGENT):
            # With no message yet, it may belong to the run that is under way.
            turn = turn or next((one.id for one in inbox.in_lane(db, lane)), 0)
            runs.setdefault(turn, []).append(session)
        elif (number := name.removeprefix(lanes.run(lane))).isdecimal():
            runs.setdefault(int(number), []).append(session)
    return runs


def _with_subagents(db: Connection, scope: int, parents: Sequence[int]) -> list[int]:
    family = set(parents)
    if parents:
        later = select(_table.c.id, _table.c.lane).where(_table.c.scope == scope, _table.c.id > min(parents))
        subagents = later.where(_table.c.lane.startswith(lanes.SUBAGENT))
        for session, lane in db.execute(subagents.order_by(_table.c.id)):
            if lanes.parent_session(lane) in family:
                family.add(session)
    return sorted(family)


def _remove(db: Connection, scope: int, ids: Sequence[int]) -> None:
    for some in batches(ids):
        inside = messages.c.session.in_(some)
        calls = messages.c.detail["tool_calls"].as_string()
        is_result = (messages.c.role == "assistant", messages.c.searchable, calls.is_(None))
        if results := db.scalars(select(messages.c.id).where(inside, *is_result)).all():
            kept = sessions.find_current(db, scope, lanes.RESULTS)
            kept = kept or sessions.start(db, scope, lanes.RESULTS, title=RESULTS_TITLE)
            db.execute(update(messages).where(messages.c.id.in_(results)).values(session=kept.id))
        for work in batches(db.scalars(select(messages.c.id).where(inside)).all()):
            provenance.release(db, messages.name, work)
            transcripts.erase(db, work)
        db.execute(delete(_table).where(_table.c.id.in_(some)))
