"""What turns have asked of people, the answers, and the standing grants that approvals gave."""

import time

from msgspec import Struct
from sqlalchemy import Column, Connection, Double, Index, Table, Text, delete, insert, or_, select, update

from memory import signals
from memory.inbox import UNFINISHED, Turn, inbox
from memory.people import Role
from memory.schema import Id, fetch, fetch_one, id_column, metadata, table

LONGEST_GRANT = 3600  # seconds, of those that expire

grants = Table(
    "grants",
    metadata,
    id_column(),
    Column("scope", Id, nullable=False),
    Column("author", Id, nullable=False),
    Column("covers", Text, nullable=False),
    Column("session", Id),
    Column("expires", Double),
    Index(None, "scope", "author"),
)


class Question(Struct, kw_only=True):
    key: str  # unique within its turn, so that a resumed turn finds it instead of asking again
    text: str
    options: list[str] = []
    approver: Role | None = None  # set for an approval: the least role that may answer
    id: int = 0
    author: int | None = None
    lane: str = ""
    address: str = ""
    turn: int = 0
    answer: str | None = None
    answered_by: int | None = None
    asked: float = 0
    expires: float = 0


questions = table(
    "questions",
    Question,
    Column("scope", Id, nullable=False),
    Index(None, "turn", "key", unique=True),
)


def find(db: Connection, turn: int, key: str) -> Question | None:
    return fetch_one(db, Question, select(questions).where(questions.c.turn == turn, questions.c.key == key))


def get(db: Connection, question: int) -> Question | None:
    return fetch_one(db, Question, select(questions).where(questions.c.id == question))


def add(db: Connection, turn: Turn, question: Question, timeout: float) -> Question:
    place = {"scope": turn.scope, "author": turn.author, "turn": turn.id, "lane": turn.lane}
    words = {name: getattr(question, name) for name in ("key", "text", "options", "approver")}
    times = {"asked": time.time(), "expires": time.time() + timeout}
    adding = insert(questions).returning(questions)
    return fetch(db, Question, adding, address=turn.address, **place, **words, **times)[0]


def pending(db: Connection) -> list[Question]:
    """The questions that a turn is still waiting on, oldest first."""
    query = select(questions).where(questions.c.turn.in_(select(inbox.c.id).where(UNFINISHED)))
    query = query.where(questions.c.answer.is_(None), questions.c.expires > time.time())
    return fetch(db, Question, query.order_by(questions.c.id))


def open_in(db: Connection, turn: int) -> Question | None:
    waiting = (questions.c.turn == turn, questions.c.answer.is_(None), questions.c.expires > time.time())
    return fetch_one(db, Question, select(questions).where(*waiting).limit(1))


def answer(db: Connection, question: Question, text: str, by: int | None) -> bool:
    """Returns false if somebody else was first."""
    answering = update(questions).where(questions.c.id == question.id, questions.c.answer.is_(None))
    signals.announce(db, "answer", question.lane)
    return bool(db.execute(answering.values(answer=text, answered_by=by)).rowcount)


def expire(db: Connection, question: Question) -> None:
    """Its turn waits no longer."""
    db.execute(update(questions).where(questions.c.id == question.id).values(expires=time.time()))


def was_stopped(db: Connection, question: Question) -> bool:
    """Whether its turn ended while there was still time to answer."""
    finished = db.scalar(select(inbox.c.finished).where(inbox.c.id == question.turn))
    return finished is not None and bool(finished < question.expires)


def grant(
    db: Connection, scope: int, author: int, covers: str, session: int | None, expires: float | None
) -> None:
    values = {"scope": scope, "author": author, "covers": covers, "session": session, "expires": expires}
    db.execute(insert(grants), values)


def granted(db: Connection, scope: int, author: int, session: int | None = None) -> list[str]:
    """What an account may do in a scope without being asked; in any session, unless one is given."""
    query = select(grants.c.covers).where(grants.c.scope == scope, grants.c.author == author)
    now = time.time()  # one that ends far ahead was given before the clock was set back
    query = query.where(or_(grants.c.expires.is_(None), grants.c.expires.between(now, now + LONGEST_GRANT)))
    if session is not None:
        query = query.where(or_(grants.c.session.is_(None), grants.c.session == session))
    return list(db.scalars(query))


def revoke(db: Connection, scope: int, author: int) -> None:
    db.execute(delete(grants).where(grants.c.scope == scope, grants.c.author == author))
