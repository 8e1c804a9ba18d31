"""What a search of the transcripts returns."""

from collections.abc import Mapping

from msgspec import Struct
from sqlalchemy import Connection, bindparam, exists, select

from memory import provenance
from memory.provenance import Source
from memory.search import words
from memory.search.documents import documents, messages
from memory.search.query import Filter

# Of a hit's `relevance`. It is above that of facts, as among many messages more match by chance.
WORTH_A_LOOK = 0.32


class Message(Struct):
    id: int
    scope: int
    session: int
    author: int | None
    role: str
    sender: str
    time: float
    text: str
    source_id: str | None

    @property
    def source(self) -> Source:
        return provenance.as_read("messages", self.id, self.text)


class Hit(Message):
    score: float = 0.0  # orders the hits of one search, and means nothing beyond it
    relevance: float = 0.0  # how much of the query it covers, from 0 to 1, comparable between searches
    before: list[Message] = []  # its neighbours, oldest first
    after: list[Message] = []


MESSAGE_COLUMNS = [messages.c[name] for name in Message.__struct_fields__]
_VISIBLE = messages.c.searchable & ~messages.c.hidden & (messages.c.text != "")
_ITS_DOCUMENT = (documents.c.kind == "message") & (documents.c.item == messages.c.id)
_NEAR = (
    select(*MESSAGE_COLUMNS)
    .where(messages.c.session == bindparam("session"), messages.c.time >= bindparam("since"))
    .where(_VISIBLE)
    .limit(bindparam("count"))
)
_BEFORE = _NEAR.where(messages.c.id < bindparam("id")).order_by(messages.c.id.desc())
_AFTER = _NEAR.where(messages.c.id > bindparam("id")).order_by(messages.c.id)


def latest(db: Connection, since: Mapping[int, float], only: Filter, limit: int) -> list[Message]:
    """The last messages that pass the filter, oldest first."""
    session, first = only.in_view
    passing = (
        select(*MESSAGE_COLUMNS)
        .where(
            _VISIBLE, messages.c.time < only.before, (messages.c.session != session) | (messages.c.id < first)
        )
        .order_by(messages.c.id.desc())
        .limit(limit)
    )
    for term in words.sender_terms(only.sender):
        has_term = (" " + documents.c.terms + " ").contains(f" {term} ", autoescape=True)
        passing = passing.where(exists().where(_ITS_DOCUMENT, has_term))
    found = [
        Message(*row)
        for scope, start in since.items()
        for row in db.execute(
            passing.where(messages.c.scope == scope, messages.c.time >= max(start, only.after))
        )
    ]
    return sorted(found, key=lambda message: (message.time, message.id))[-limit:]


def add_neighbours(db: Connection, hit: Hit, count: int, since: float) -> None:
    values = {"session": hit.session, "id": hit.id, "count": count, "since": since}
    hit.before = [Message(*row) for row in db.execute(_BEFORE, values)][::-1]
    hit.after = [Message(*row) for row in db.execute(_AFTER, values)]
