"""Lasting facts. A change adds a row and keeps the old one as history; only forgetting deletes."""

import hashlib
import re
import time
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct, field
from sqlalchemy import Column, Connection, Index, Text, bindparam, delete, insert, select, update

from memory import provenance, transcripts
from memory.config import MemoryConfig
from memory.prepared import Prepared
from memory.provenance import Source
from memory.schema import fetch, fetch_one, table, without_id
from memory.scopes import SHARED, Audience
from memory.search import indexing, words
from memory.transcripts import Entry, messages

Target = Literal["user", "memory"]  # a person's profile, or notes on anything else
Origin = Literal["tool", "command", "captured", "imported", "operator", "shared", "shared-for"]
GIVEN_AWAY = ("shared", "shared-for")  # in the sharer's words; or for them, in a model's
BY_A_MODEL = ("tool", "captured", "shared-for")
PIN_CANDIDATES = 500


class Fact(Struct, kw_only=True):
    scope: int
    text: str
    target: Target = "memory"
    origin: Origin = "tool"
    author: int | None = None  # the account that said it
    related: list[int] = []  # the ids of similar facts
    unchecked: bool = False  # the background review has yet to compare it with the facts near it
    created: float = field(default_factory=time.time)
    replaced_by: int | None = None
    id: int = 0

    @property
    def source(self) -> Source:
        return provenance.as_read("facts", self.id, self.text)

    @property
    def is_shared(self) -> bool:
        """Its author gave it to the household or a room on purpose."""
        return self.scope == SHARED or self.origin in GIVEN_AWAY


facts = table(
    "facts",
    Fact,
    Column("digest", Text, nullable=False),
    Index(None, "scope", "digest"),
    Index(None, "unchecked", "scope"),
)
CURRENT = facts.c.replaced_by.is_(None)
IS_SHARED = (facts.c.scope == SHARED) | facts.c.origin.in_(GIVEN_AWAY)
Index(None, facts.c.replaced_by, sqlite_where=~CURRENT)


_IN_SCOPES = select(facts).where(facts.c.scope.in_(bindparam("scopes", expanding=True)))
_CURRENT = _IN_SCOPES.where(CURRENT)
_BY_ID = _CURRENT.where(facts.c.id.in_(bindparam("ids", expanding=True)))
_BY_DIGEST = _CURRENT.where(facts.c.digest == bindparam("digest"))
# What someone asked to keep comes before what was picked up; then the newest.
_BY_PRIORITY = Prepared(
    _CURRENT.order_by(facts.c.origin == "captured", facts.c.id.desc()).limit(PIN_CANDIDATES)
)


def _plain(text: str) -> str:
    text = text[:8000]  # longer than any fact; normalising can take quadratic time
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split()).rstrip(".!。")


def digest(text: str) -> str:
    """The same for texts that differ only in case, spacing or a full stop."""
    return hashlib.sha256(_plain(text).encode()).hexdigest()[:32]


def get(db: Connection, audience: Audience, ids: Sequence[int]) -> list[Fact]:
    """Those of these facts that are current and that the audience may read, in the order given."""
    found = (
        {fact.id: fact for fact in fetch(db, Fact, _BY_ID, scopes=audience.scopes, ids=ids)} if ids else {}
    )
    return [found[fact_id] for fact_id in ids if fact_id in found and _is_for(audience, found[fact_id])]


def _is_for(audience: Audience, fact: Fact) -> bool:
    """Of the facts from before a guest arrived, they get only those that a person saved on purpose."""
    return fact.created >= audience.since or fact.origin in ("command", "operator", *GIVEN_AWAY)


def current(db: Connection, audience: Audience) -> list[Fact]:
    return fetch(db, Fact, _CURRENT.order_by(facts.c.id), scopes=audience.scopes)


def same(db: Connection, audience: Audience, text: str) -> Fact | None:
    return fetch_one(db, Fact, _BY_DIGEST, scopes=audience.scopes, digest=digest(text))


def shared_by(db: Connection, authors: Sequence[int]) -> list[Fact]:
    query = select(facts).where(facts.c.author.in_(authors), IS_SHARED, CURRENT)
    return fetch(db, Fact, query.order_by(facts.c.id))


def copies(db: Connection, originals: Sequence[Fact]) -> list[Fact]:
    """The current facts that were shared as copies of these."""
    ids = [edge.copy_id for edge in _copyings(db, originals)]
    return fetch(db, Fact, select(facts).where(facts.c.id.in_(ids), CURRENT)) if ids else []


def copied(db: Connection, originals: Sequence[Fact]) -> set[int]:
    """The ids of those that have a shared copy."""
    return {edge.source_id for edge in _copyings(db, originals)}


def _copyings(db: Connection, originals: Sequence[Fact]) -> list[provenance.Edge]:
    made = provenance.out_of(db, facts.name, [fact.id for fact in originals])
    return [edge for edge in made if edge.copy == facts.name and edge.scope != edge.origin]


def marks(db: Connection, found: Sequence[Fact]) -> dict[int, str]:
    """What follows each fact where a model is shown it, so that it knows who else reads it."""
    elsewhere = {edge.source_id: edge.scope for edge in _copyings(db, found)}
    scopes = {fact.id: SHARED if fact.scope == SHARED else elsewhere.get(fact.id) for fact in found}
    wording = {None: "", SHARED: " (shared with all members)"}
    return {number: wording.get(scope, " (shared with a group)") for number, scope in scopes.items()}


def marked(db: Connection, audience: Audience, ids: Sequence[int]) -> list[tuple[Fact, str]]:
    """Like `get`, with each one's mark."""
    found = get(db, audience, ids)
    return list(zip(found, marks(db, found).values(), strict=True))


def unchecked(db: Connection, scope: int, limit: int) -> list[Fact]:
    return fetch(
        db, Fact, _CURRENT.where(facts.c.unchecked).order_by(facts.c.id).limit(limit), scopes=[scope]
    )


def matching(db: Connection, audience: Audience, wanted: str) -> list[Fact]:
    """The facts that someone means by a number, the whole text, a phrase of it, or else some of its words."""
    if number := re.fullmatch(r"(#?)([0-9]{1,15})", wanted.strip()):
        by_number = get(db, audience, [int(number[2])])
        if by_number or number[1]:
            return by_number
    if exact := same(db, audience, wanted):
        return [exact]
    if not (phrase := _plain(wanted)):
        return []
    known = current(db, audience)
    # "cat" does not mean the fact about a vacation.
    whole_words = re.compile(rf"(?<![a-z0-9]){re.escape(phrase)}(?![a-z0-9])")
    terms = set(words.telling(words.terms(wanted)))
    return [fact for fact in known if whole_words.search(_plain(fact.text))] or [
        fact for fact in known if terms and terms <= set(words.terms(fact.text))
    ]


def pinned(db: Connection, audience: Audience, config: MemoryConfig) -> list[Fact]:
    """The facts that fit in the prompt, oldest first. The others are still found by search and recall."""
    chars_left = {"user": config.profile_chars, "memory": config.notes_chars}
    chosen = []
    for fact in fetch(db, Fact, _BY_PRIORITY, scopes=audience.scopes):
        if len(fact.text) <= chars_left[section(fact)] and _is_for(audience, fact):
            chars_left[section(fact)] -= len(fact.text)
            chosen.append(fact)
    return sorted(chosen, key=lambda fact: fact.id)


def section(fact: Fact) -> Target:
    """A shared fact is never part of the reader's own profile."""
    return "memory" if fact.scope == SHARED else fact.target


def earlier_versions(db: Connection, audience: Audience) -> dict[int, list[Fact]]:
    """For each fact that has any, what it replaced, newest first."""
    replaced = fetch(db, Fact, _IN_SCOPES.where(~CURRENT).order_by(facts.c.id.desc()), scopes=audience.scopes)
    successors = {fact.id: fact.replaced_by for fact in replaced}
    versions: dict[int, list[Fact]] = {}
    for fact in replaced:
        latest = fact.id
        while successor := successors.get(latest):
            latest = successor
        successors[fact.id] = latest
        versions.setdefault(latest, []).append(fact)
    return versions


def history(db: Connection, audience: Audience, fact_id: int) -> list[Fact]:
    return earlier_versions(db, audience).get(fact_id, [])


def sources(db: Connection, ids: Iterable[int]) -> dict[int, list[int]]:
    """For each of these facts, the messages that it came from or that say it too."""
    found: dict[int, set[int]] = {fact_id: set() for fact_id in ids}
    for edge in provenance.into(db, facts.name, found):
        if edge.source == messages.name:
            found[edge.copy_id].add(edge.source_id)
    return {fact_id: sorted(said) for fact_id, said in found.items()}


def source_messages(db: Connection, audience: Audience, fact: Fact) -> list[Entry]:
    ids = sources(db, [fact.id])[fact.id]
    return transcripts.matching(db, messages.c.id.in_(ids), messages.c.scope.in_(audience.scopes))


def add(db: Connection, fact: Fact, replaces: Iterable[int] = (), made_from: Sequence[Source] = ()) -> Fact:
    """Store a fact, or add its sources to the same one in its scope. Returns the stored one."""
    replaced = set(replaces)
    if (twin := same(db, Audience(fact.scope), fact.text)) and twin.id not in replaced:
        said_by = [provenance.person(fact.author)] if fact.author and fact.author != twin.author else []
        confirm(db, twin, made_from or said_by)
        if twin.origin == "captured":
            change(db, twin.id, origin=fact.origin)
        fact = twin
    else:
        values = without_id(fact) | {"digest": digest(fact.text)}
        fact.id = db.execute(insert(facts).returning(facts.c.id), values).scalar_one()
        indexing.index(db, "fact", fact.scope, fact.id, fact.text, fact.author)
        provenance.record(db, fact.scope, fact.source, made_from)
    supersede(db, replaced, fact.id)
    return fact


def confirm(db: Connection, fact: Fact, said: Sequence[Source]) -> None:
    """Record further sources that state the same fact."""
    known = {(edge.source, edge.source_id) for edge in provenance.into(db, facts.name, [fact.id])}
    new = [source for source in said if (source.table, source.id) not in known]
    provenance.record(db, fact.scope, fact.source, new, "confirms")


def supersede(db: Connection, old: Iterable[int], new: int) -> None:
    if ids := list(old):
        db.execute(update(facts).where(facts.c.id.in_(ids), CURRENT).values(replaced_by=new, unchecked=False))
        indexing.remove(db, "fact", ids)


def change(db: Connection, fact_id: int, **values: object) -> None:
    db.execute(update(facts).where(facts.c.id == fact_id).values(values))


def revised(db: Connection, fact_id: int) -> None:
    """Bring the digest and the index in line with the fact as it is stored now."""
    if row := db.execute(select(facts).where(facts.c.id == fact_id)).first():
        change(db, row.id, digest=digest(row.text))
        if row.replaced_by is None:
            indexing.index(db, "fact", row.scope, row.id, row.text, row.author)


def part_histories(db: Connection, some: Sequence[int], others: Sequence[int]) -> None:
    """When accounts are unlinked, a fact that one of the other side had replaced is current again."""
    successor = facts.alias()
    for own, foreign in ((some, others), (others, some)):
        crossing = facts.c.replaced_by.in_(select(successor.c.id).where(successor.c.scope.in_(foreign)))
        reviving = update(facts).where(facts.c.scope.in_(own), crossing).values(replaced_by=None)
        for fact_id in db.scalars(reviving.returning(facts.c.id)).all():
            revised(db, fact_id)


def remove(db: Connection, ids: Sequence[int]) -> None:
    """The facts that these had replaced are current again."""
    for fact_id in ids:
        deleting = delete(facts).where(facts.c.id == fact_id).returning(facts.c.replaced_by)
        for successor in db.scalars(deleting).all():
            reviving = update(facts).where(facts.c.replaced_by == fact_id).values(replaced_by=successor)
            for earlier in db.scalars(reviving.returning(facts.c.id)).all():
                revised(db, earlier)
    indexing.remove(db, "fact", ids)
