"""Finds the stored message that a platform quotes. Not every platform gives its id."""

from sqlalchemy import Connection, select

from memory import provenance, rooms
from memory.provenance import Source
from memory.search import words
from memory.search.documents import documents
from memory.search.postings import postings
from memory.transcripts import messages

LOOKED_UP = 8  # terms
RECENT = 200  # messages, among which a digest or a job's result is looked for, as those are not indexed
LEAST_SHARE = 0.7


def sources(db: Connection, scope: int, address: str, sender: int | None, text: str) -> list[Source]:
    """`sender` is the account that wrote it. Without one, it is taken for a message of Mynah's."""
    terms = words.telling(words.terms(text))
    keys = postings(db, "message", scope, [terms[:LOOKED_UP]], 20)[0] if terms else []
    ids = list(db.scalars(select(documents.c.item).where(documents.c.key.in_(keys))))
    said = select(messages.c.id, messages.c.text).where(
        messages.c.role == ("user" if sender else "assistant")
    )
    if sender:
        said = said.where(messages.c.author == sender)
    else:
        recent = select(messages.c.id, messages.c.searchable).where(messages.c.scope == scope)
        latest = db.execute(recent.order_by(messages.c.id.desc()).limit(RECENT))
        ids += [row.id for row in latest if not row.searchable]
    found = {
        Source(messages.name, row.id): row.text for row in db.execute(said.where(messages.c.id.in_(ids)))
    }
    if sender:
        heard = select(rooms.lines.c.id, rooms.lines.c.text).filter_by(address=address, author=sender)
        lines = db.execute(heard.order_by(rooms.lines.c.id.desc()).limit(rooms.LINES_KEPT))
        found |= {Source(rooms.lines.name, row.id): row.text for row in lines}
    shares = {source: _share(set(terms), stored) for source, stored in found.items()}
    least = max([LEAST_SHARE, *shares.values()])
    best = [source for source, share in shares.items() if share >= least]
    return provenance.still_valid(db, [*best, *([provenance.person(sender)] if sender else [])])


def with_id(db: Connection, scope: int, source_id: str) -> list[Source]:
    """For a quote with files, which may have no words to be found by."""
    return [
        Source(table.name, number)
        for table in (messages, rooms.lines)
        for number in db.scalars(select(table.c.id).filter_by(scope=scope, source_id=source_id))
    ]


def _share(quoted: set[str], stored: str) -> float:
    """A quote may be one page of a message, and a line is only the start of one."""
    terms = set(words.telling(words.terms(stored)))
    return len(quoted & terms) / (min(len(quoted), len(terms)) or 1)
