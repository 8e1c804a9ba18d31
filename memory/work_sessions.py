"""The sessions in which jobs, webhooks and tasks do their work, one for each run, with their sub-agents'.

Only a lane's last runs keep theirs. What an older run delivered moves to its scope's session of results.
"""

import re
from collections.abc import Sequence

from sqlalchemy import Connection, delete, exists, or_, select, update

from memory import inbox, provenance, sessions, transcripts
from memory.schema import batches
from memory.transcripts import messages

RUNS_KEPT = 3
AT_ONCE = 40  # sessions
RESULTS_LANE, RESULTS_TITLE = "results", "Earlier results of jobs and webhooks"
SUBAGENT = "subagent:"
_LANE = re.compile(r"(job:\d+|task:\d+)(?:#\d+)?|(webhook:.+)#\d+")
_table = sessions.sessions


def lanes(db: Connection) -> list[tuple[int, str]]:
    """Those that have such sessions, each with its scope."""
    found = (
        (scope, _LANE.fullmatch(lane)) for scope, lane in db.execute(select(_table.c.scope, _table.c.lane))
    )
    return sorted({(scope, match[1] or match[2]) for scope, match in found if match})


def tidy(db: Connection, scope: int, lane: str, keep: int = RUNS_KEPT) -> bool:
    """Finished runs lose their prompts, and all but the last `keep` go. True if there may be more to do."""
    standing = sessions.find_current(
        db, scope, lane
    )  # in which a script runs, and from which a team is called
    runs = _runs(db, scope, lane, standing.id if standing else 0)
    unfinished = {turn.id for turn in inbox.in_lane(db, lane)}
    finished = sorted((turn for turn in runs if turn not in unfinished), reverse=True)
    kept, old = (
        _with_subagents(db, scope, [session for turn in some for session in runs[turn]])
        for some in (finished[:keep], finished[keep:][:AT_ONCE])
    )
    db.execute(update(_table).where(_table.c.id.in_(kept), _table.c.epoch.is_not(None)).values(epoch=None))
    _remove(db, scope, old)
    if standing and not (keep or unfinished or old):
        is_used = exists().where(messages.c.session == standing.id)
        db.execute(delete(_table).where(_table.c.id == standing.id, ~is_used))
    return bool(old)


def clear(db: Connection, scope: int, lane: str) -> None:
    """For a job that is deleted. Housekeeping takes what a long backlog or an unfinished run leaves."""
    if tidy(db, scope, lane, keep=0):
        tidy(db, scope, lane, keep=0)


def drop_subagents_prompts(db: Connection) -> None:
    """One that is given another task builds its prompt anew."""
    busy = select(inbox.inbox.c.scope).where(inbox.UNFINISHED)
    idle = (_table.c.lane.startswith(SUBAGENT), _table.c.epoch.is_not(None), _table.c.scope.not_in(busy))
    db.execute(update(_table).where(*idle).values(epoch=None))


def _runs(db: Connection, scope: int, lane: str, standing: int) -> dict[int, list[int]]:
    """The latest sessions, by their turn."""
    own = _table.c.lane.startswith(f"{lane}#", autoescape=True)
    called = _table.c.lane.startswith(f"{SUBAGENT}{standing}:")
    first_turn = select(messages.c.turn).where(messages.c.session == _table.c.id).limit(1).scalar_subquery()
    query = select(_table.c.id, _table.c.lane, first_turn).where(_table.c.scope == scope, or_(own, called))
    runs: dict[int, list[int]] = {}
    for session, name, turn in db.execute(query.order_by(_table.c.id.desc()).limit(10 * AT_ONCE)):
        if name.startswith(SUBAGENT):
            # With no message yet, it may belong to the run that is under way.
            turn = turn or next((one.id for one in inbox.in_lane(db, lane)), 0)
            runs.setdefault(turn, []).append(session)
        elif (number := name.removeprefix(f"{lane}#")).isdecimal():
            runs.setdefault(int(number), []).append(session)
    return runs


def _with_subagents(db: Connection, scope: int, parents: Sequence[int]) -> list[int]:
    family = set(parents)
    if parents:
        later = (_table.c.scope == scope, _table.c.id > min(parents), _table.c.lane.startswith(SUBAGENT))
        for session, lane in db.execute(
            select(_table.c.id, _table.c.lane).where(*later).order_by(_table.c.id)
        ):
            if (parent := lane.split(":")[1]).isdecimal() and int(parent) in family:
                family.add(session)
    return sorted(family)


def _remove(db: Connection, scope: int, ids: Sequence[int]) -> None:
    for some in batches(ids):
        inside = messages.c.session.in_(some)
        calls = messages.c.detail["tool_calls"].as_string()
        is_result = (messages.c.role == "assistant", messages.c.searchable, calls.is_(None))
        if results := db.scalars(select(messages.c.id).where(inside, *is_result)).all():
            kept = sessions.find_current(db, scope, RESULTS_LANE)
            kept = kept or sessions.start(db, scope, RESULTS_LANE, title=RESULTS_TITLE)
            db.execute(update(messages).where(messages.c.id.in_(results)).values(session=kept.id))
        for work in batches(db.scalars(select(messages.c.id).where(inside)).all()):
            provenance.release(db, messages.name, work)
            transcripts.erase(db, work)
        db.execute(delete(_table).where(_table.c.id.in_(some)))
