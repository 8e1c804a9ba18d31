"""The operator's view across every scope. None of these reads scans the messages."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, Index, Row, func, literal_column, select

from memory import lanes, people, rooms
from memory.chats.posts import posts
from memory.chats.questions import questions
from memory.inbox import COMMAND, MESSAGE, UNFINISHED, inbox
from memory.knowledge.facts import CURRENT, Fact, facts
from memory.knowledge.skills import tasks, versions
from memory.models.usage import CallRecord, calls
from memory.outbox import PENDING, UNDELIVERABLE, outbox
from memory.reasons import Reason
from memory.schema import fetch, fetch_one
from memory.scopes import SHARED
from memory.sessions import sessions
from memory.transcripts import Entry, messages

RECENT_TURNS = 20_000  # the most that statistics look at
ENDINGS = ("done", "failed", "parked", "stopped")
NEWEST = 2**62
LOOK_AROUND = 20

# Literals, since SQLite does not match a partial index against parameters.
_FAILED = inbox.c.state.in_([literal_column("'failed'"), literal_column("'parked'")])
Index("inbox_failed", inbox.c.id, sqlite_where=_FAILED)
Index("outbox_undeliverable", outbox.c.id, sqlite_where=UNDELIVERABLE)
# A command that was mistyped or refused has had its answer, and is nothing for the operator to mend.
FAULTY = _FAILED & ~((inbox.c.kind == COMMAND) & inbox.c.reason.in_(("", Reason.REFUSED.text())))
Index("usage_turn", calls.c.turn)


class Ended(Struct, gc=False):
    received: float
    took: float
    state: str


class StoredMessage(Entry, kw_only=True):
    scope: int
    session: int
    hidden: bool


def owners(db: Connection) -> dict[int, str]:
    """A name for each scope. Accounts that share a name are told apart by their channel."""
    accounts = people.everyone(db)
    channels: dict[str, set[str]] = {}
    for account in accounts:
        channels.setdefault(account.name, set()).add(account.channel)
    named = {a.scope: f"{a.name} ({a.channel})" if len(channels[a.name]) > 1 else a.name for a in accounts}
    return {SHARED: "Shared"} | named | {room.scope: room.name or room.address for room in rooms.every(db)}


def conversations(db: Connection, scope: int | None, skip: int, limit: int) -> Sequence[Row[Any]]:
    """Sessions with their last message, the latest first."""
    in_session = messages.c.session == sessions.c.id
    last = select(func.max(messages.c.id)).where(in_session).scalar_subquery().label("last")
    ranked = select(sessions.c.id, last).where(*([sessions.c.scope == scope] if scope else [])).subquery()
    latest = select(ranked).where(ranked.c.last.is_not(None)).order_by(ranked.c.last.desc())
    page = latest.offset(skip).limit(limit).subquery()
    first = messages.alias()
    opening = select(func.substr(first.c.text, 1, 200)).where(first.c.session == sessions.c.id)
    query = (
        select(sessions.c.id, sessions.c.scope, sessions.c.lane, sessions.c.title, page.c.last)
        .add_columns(messages.c.time, func.substr(messages.c.text, 1, 200).label("closing"))
        .add_columns(opening.order_by(first.c.id).limit(1).scalar_subquery().label("opening"))
        .select_from(page.join(sessions, sessions.c.id == page.c.id))
        .join(messages, messages.c.id == page.c.last)
    )
    return db.execute(query.order_by(page.c.last.desc())).all()


def messages_before(db: Connection, session: int, before: int, limit: int) -> list[StoredMessage]:
    """Oldest first, hidden messages too, as in `messages_from`."""
    query = select(messages).where(messages.c.session == session, messages.c.id < before)
    return fetch(db, StoredMessage, query.order_by(messages.c.id.desc()).limit(limit))[::-1]


def messages_from(db: Connection, session: int, first: int, limit: int) -> list[StoredMessage]:
    query = select(messages).where(messages.c.session == session, messages.c.id >= first)
    return fetch(db, StoredMessage, query.order_by(messages.c.id).limit(limit))


def with_whole_turns(db: Connection, said: list[StoredMessage]) -> list[StoredMessage]:
    """These messages of one session, with as many around them as complete their turns."""
    turns = {message.turn for message in said if message.turn}
    whole = list(said)
    while turns and (more := messages_before(db, whole[0].session, whole[0].id, LOOK_AROUND)):
        if turns.isdisjoint(message.turn for message in more):
            break
        whole = more + whole
    while turns and (more := messages_from(db, whole[0].session, whole[-1].id + 1, LOOK_AROUND)):
        if turns.isdisjoint(message.turn for message in more):
            break
        whole += more
    return whole


def messages_with_ids(db: Connection, ids: Sequence[int]) -> list[StoredMessage]:
    """In the order given."""
    found = fetch(db, StoredMessage, select(messages).where(messages.c.id.in_(ids)))
    return sorted(found, key=lambda message: ids.index(message.id))


def post_after(db: Connection, address: str, first: int, count: int) -> int | None:
    """The id of the web chat's post that follows `count` others, from `first` on."""
    later = select(posts.c.id).where(posts.c.address == address, posts.c.id >= first).order_by(posts.c.id)
    post: int | None = db.scalar(later.offset(count).limit(1))
    return post


def place_of_turn(db: Connection, turn: Row[Any]) -> tuple[int, int] | None:
    """The session and the id of a message of the turn, if it stored any."""
    own = (turn.lane, lanes.run(turn.lane, turn.id))
    started = sessions.c.started <= (turn.finished or NEWEST)
    candidates = select(sessions.c.id).where(sessions.c.lane.in_(own), started)
    for session in db.scalars(candidates.order_by(sessions.c.started.desc())).all():
        if message := _message_of_turn(db, session, turn.id):
            return session, message
    return None


def _message_of_turn(db: Connection, session: int, turn: int) -> int | None:
    """By bisection: a session's turns run in order, so they need no index of their own."""
    following = select(messages.c.id, messages.c.turn).where(messages.c.session == session)
    following = following.where(messages.c.turn.is_not(None)).order_by(messages.c.id).limit(1)
    low = 0
    high = db.scalar(select(func.max(messages.c.id)).where(messages.c.session == session)) or 0
    while low <= high:
        middle = (low + high) // 2
        found = db.execute(following.where(messages.c.id >= middle)).first()
        if found and found.turn == turn:
            return int(found.id)
        low, high = (found.id + 1, high) if found and found.turn < turn else (low, middle - 1)
    return None


def turns(db: Connection, ids: Collection[int]) -> dict[int, Row[Any]]:
    return {row.id: row for row in db.execute(select(inbox).where(inbox.c.id.in_(ids)))}


def model_calls(db: Connection, of_turns: Collection[int]) -> list[CallRecord]:
    return fetch(db, CallRecord, select(calls).where(calls.c.turn.in_(of_turns)).order_by(calls.c.id))


def asked(db: Connection, of_turns: Collection[int]) -> Sequence[Row[Any]]:
    return db.execute(select(questions).where(questions.c.turn.in_(of_turns)).order_by(questions.c.id)).all()


def is_sending(db: Connection, turn: int) -> bool:
    return db.scalar(select(outbox.c.id).where(outbox.c.turn == turn, PENDING).limit(1)) is not None


def unfinished_of(db: Connection, source: str, author: int) -> int:
    theirs = select(func.count()).where(UNFINISHED, inbox.c.author == author, inbox.c.source == source)
    return db.scalar(theirs) or 0


def endings(db: Connection, since: float) -> list[Ended]:
    """The turns of messages, and of commands that asked the model, such as `/retry`, or met a fault."""
    newest = db.scalar(select(func.max(inbox.c.id))) or 0
    query = select(inbox.c.received, inbox.c.finished - inbox.c.received, inbox.c.state)
    recent = (inbox.c.id > newest - RECENT_TURNS, inbox.c.received >= since)
    called = select(calls.c.id).where(calls.c.turn == inbox.c.id).exists()
    counted = (inbox.c.kind == MESSAGE) | ((inbox.c.kind == COMMAND) & (FAULTY | called))
    rows = db.execute(query.where(*recent, counted, inbox.c.state.in_(ENDINGS)))
    return [Ended(*row) for row in rows.all()]


def failed_turns(db: Connection, limit: int) -> Sequence[Row[Any]]:
    return db.execute(select(inbox).where(FAULTY).order_by(inbox.c.id.desc()).limit(limit)).all()


def undeliverable(db: Connection, limit: int) -> Sequence[Row[Any]]:
    return db.execute(select(outbox).where(UNDELIVERABLE).order_by(outbox.c.id.desc()).limit(limit)).all()


def current_facts(db: Connection, scope: int | None, oldest_first: bool, skip: int, limit: int) -> list[Fact]:
    """Only the ids are sorted, which is much quicker than sorting whole rows."""
    order = (facts.c.created, facts.c.id) if oldest_first else (facts.c.created.desc(), facts.c.id.desc())
    ids = select(facts.c.id).where(CURRENT).order_by(*order).offset(skip).limit(limit)
    if scope:
        ids = ids.where(facts.c.scope == scope)
    return fetch(db, Fact, select(facts).where(facts.c.id.in_(db.scalars(ids).all())).order_by(*order))


def fact_counts(db: Connection) -> dict[int, int]:
    """All versions less the replaced ones, since an index alone gives the former."""
    stored = dict(db.execute(select(facts.c.scope, func.count()).group_by(facts.c.scope)).all())
    return Counter(stored) - Counter(db.scalars(select(facts.c.scope).where(~CURRENT)))


def fact(db: Connection, fact_id: int) -> Fact | None:
    """A fact, current or replaced."""
    return fetch_one(db, Fact, select(facts).where(facts.c.id == fact_id))


def skill_scores(db: Connection) -> dict[tuple[int, int], float]:
    """By skill and version."""
    scored = select(versions.c.skill, versions.c.number, versions.c.score).where(
        versions.c.score.is_not(None)
    )
    return {(skill, number): score for skill, number, score in db.execute(scored)}


def skill_uses(db: Connection) -> dict[int, int]:
    used = select(tasks.c.skill, func.count()).where(tasks.c.relation == "used")
    return dict(db.execute(used.group_by(tasks.c.skill)).all())
