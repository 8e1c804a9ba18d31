"""Works out, without writing, all that a removal must change.

Along provenance's edges, a copy loses the part that it copied. In each scope that this reaches, a `Rule`
then strikes the words wherever a model has repeated them. What changes is followed in turn.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from typing import Protocol

from sqlalchemy import ColumnElement, Connection, or_, select

from memory import provenance, transcripts
from memory.chats import files
from memory.inbox import Turn
from memory.knowledge import skills
from memory.knowledge.forgetting import readers
from memory.provenance import Edge, Part
from memory.removal import holders
from memory.removal.holders import BLOCKS, Held, Holder
from memory.schema import batches
from memory.search.documents import PARTITION_SIZE, documents
from memory.search.postings import postings
from memory.transcripts import messages

BLANK = "[Removed: what this was made from has been deleted.]"
CLOCK_SKEW = 300  # seconds by which a platform's clock may be ahead of ours
MOST_LOOKED_UP = 200  # terms; most messages have one of that many
Key = tuple[str, int | str]
TextFiles = Callable[[int, float], Iterable[Held]]  # those of a scope that have changed since then


class Rule(Protocol):
    @property
    def terms(self) -> Collection[str]:
        """A text with none of these is of no concern to it."""

    def strike(self, scope: int, found: Iterable[Held]) -> Iterable[Held]:
        """Rewrite what repeats the words, and return those that were looked at closely."""


class Plan:
    def __init__(self, text_files: TextFiles) -> None:
        self.text_files = text_files
        self.rule: Rule | None = None
        self.changes: dict[Key, Held] = {}  # in the order in which they were found
        self.blanked: set[tuple[int, Part]] = set()  # parts of messages
        self.removed: dict[str, set[int]] = defaultdict(set)  # by table
        self.removed_files: dict[str, int] = {}  # each path with its scope
        self.reached: dict[int, float] = {}  # the scopes that may repeat the words, each since when
        self.touched: set[int] = set()  # the scopes whose prompts may hold what goes
        self.cut_short: list[Turn] = []  # the attempts that were ended in the middle of a call
        self.skipped: set[int] = set()  # scopes that go as a whole, or that keep their copies
        self.only_own_turns = False  # leave out what was only overheard or imported
        self._swept: dict[int, float] = {}
        self._to_recheck: list[Edge] = []  # edges whose source has lost some words
        self._edited: dict[str, set[int]] = defaultdict(set)  # by table
        self._followed: set[Key] = set()
        self._newest = self._seen = 0  # messages

    @property
    def is_empty(self) -> bool:
        return not self.changes and not any(self.removed.values())

    def remove(self, db: Connection, found: Iterable[Held]) -> None:
        """These go, and so does what copies them."""
        by_table = defaultdict(list)
        versions = []
        for one in found:
            name, row = one.holder.table.name, one.row
            if row["id"] in self.removed[name]:
                continue
            self.removed[name].add(row["id"])
            by_table[name].append(row["id"])
            self.reach(db, one)
            if one.holder.table is files.files:
                self.removed_files[row["path"]] = one.scope
            elif one.holder.table is skills.versions:
                versions.append(one)
        for version in sorted(versions, key=lambda one: -one.row["number"]):
            self._take_out(db, version)
        for name, ids in by_table.items():
            self.cut(db, provenance.out_of(db, name, ids))

    def cut(self, db: Connection, edges: Iterable[Edge]) -> None:
        """The sources of these edges are going."""
        pending = list(edges)
        while pending:
            edge = pending.pop()
            copy = self._follow(db, edge)
            if not copy or edge.part in ("read", "confirms"):
                continue
            if copy.holder.table is not messages:
                if copy.holder.table is files.files or (not copy.holder.kept and copy.row.get("text")):
                    self.remove(db, [copy])
            elif (edge.copy_id, edge.part) not in self.blanked:
                self.blanked.add((edge.copy_id, edge.part))
                _blank(copy, edge.part)
                self.changes[copy.key] = copy
                if edge.part == "text":
                    self._followed.add(copy.key)
                    pending += provenance.out_of(db, edge.copy, [edge.copy_id])

    def change(self, db: Connection, changed: Held) -> None:
        """Some of its words are struck."""
        self.changes[changed.key] = changed
        self.touched.add(changed.scope)
        table, row = changed.holder.table, changed.row
        if changed.key in self._followed:
            return
        if table is messages and row["text"] == changed.stored["text"]:
            if (row["detail"] or {}).get("tool_calls"):  # one may have sent the words to another chat
                for edge in provenance.out_of(db, table.name, [row["id"]]):
                    self._follow(db, edge)
            return
        self._followed.add(changed.key)
        self.reach(db, changed)
        name = table.name
        if changed.holder is holders.FILE:
            ids = [file.id for file in files.at(db, changed.scope, row["path"])]
        elif table is skills.versions:
            name, ids = skills.skills.name, [row["skill"]]
        else:
            ids = [row["id"]] if "id" in row else []
        self._edited[name].update(ids)
        self._to_recheck += provenance.out_of(db, name, ids)

    def reach(self, db: Connection, one: Held) -> None:
        since = -math.inf if math.isinf(one.time) else one.time - CLOCK_SKEW
        for scope in readers(db, one.scope) if one.holder.is_pinned else [one.scope]:
            if scope not in self.skipped:
                self.reached[scope] = min(since, self.reached.get(scope, math.inf))
                self.touched |= {scope} if one.holder.is_pinned or _is_in_a_prompt(one) else set()

    def complete(self, db: Connection) -> None:
        self._newest = transcripts.newest_id(db)
        while self._sweep(db) or self._to_recheck:
            rechecking, self._to_recheck = self._to_recheck, []
            for edge in rechecking:
                self._follow(db, edge)
            self._sweep(db)
            # A copy in which the words were not found may have them in another form.
            self.cut(db, [edge for edge in rechecking if not self._is_struck(edge)])

    def catch_up(self, db: Connection) -> None:
        """Once the plan has been carried out, plan for what was written meanwhile."""
        self._seen = self._newest
        self.changes, self.blanked, self.removed_files = {}, set(), {}
        self._swept, self._followed, self.touched = {}, set(), set()
        self.removed, removed = defaultdict(set), self.removed
        for name, ids in removed.items():
            self.cut(db, provenance.out_of(db, name, ids))
        self._edited, edited = defaultdict(set), self._edited
        for name, ids in edited.items():
            copies = provenance.out_of(db, name, ids)
            self._to_recheck += [
                edge for edge in copies if edge.copy == messages.name and edge.copy_id > self._seen
            ]
        self.complete(db)

    def get(self, found: Held) -> Held:
        return self.changes.get(found.key, found)

    def _conditions(self, holder: Holder, since: float) -> list[ColumnElement[bool]]:
        """For the rows that a sweep reads: all but the conversation before `since`."""
        columns, conditions = holder.table.c, [holder.only]
        if holder.time and not holder.kept and since > -math.inf:
            conditions.append(columns[holder.time] >= since)
        if holder.table is messages:
            conditions.append(columns.id > self._seen)
            if self.only_own_turns:
                conditions.append(columns.turn.is_not(None) | (columns.role != "user"))
        return conditions

    def _holders_by_scope(self, db: Connection, scopes: list[int]) -> dict[int, list[Holder]]:
        """Those in which each has any row. A shared fact reaches every scope, and most use few tables."""
        found = defaultdict(list)
        for holder in holders.holders_in(db).values():
            if holder.words and "scope" in holder.table.c:
                owner = holder.table.c.scope
                for some in batches(scopes):
                    for scope in db.scalars(
                        select(owner).where(owner.in_(some), holder.only).distinct()
                    ).all():
                        found[scope].append(holder)
        return found

    def _contents(
        self, db: Connection, scope: int, used: list[Holder], since: float, terms: Collection[str]
    ) -> Iterator[Held]:
        """All in the scope that may have one of the terms."""
        for holder in used:
            conditions = self._conditions(holder, since)
            if holder.table is messages:
                found = _messages_with(db, holder, scope, terms, conditions)
            else:
                found = holders.read(db, holder, holder.table.c.scope == scope, *conditions)
            removed = self.removed[holder.table.name]
            yield from (self.get(one) for one in found if one.row.get("id") not in removed)
        yield from (
            self.get(file)
            for file in self.text_files(scope, since)
            if file.row["path"] not in self.removed_files
        )

    def _take_out(self, db: Connection, version: Held) -> None:
        """Each version of a skill is made from the one before."""
        row, columns = version.row, skills.versions.c
        self.cut(db, provenance.out_of(db, skills.skills.name, [row["skill"]]))
        for stored in holders.read(
            db, version.holder, columns.skill == row["skill"], columns.number > row["number"]
        ):
            later = self.get(stored)
            later.row = later.row | skills.without(db, row["id"], later.row)
            self.changes[later.key] = later

    def _sweep(self, db: Connection) -> bool:
        """False if no scope was left."""
        waiting = [scope for scope, since in self.reached.items() if since < self._swept.get(scope, math.inf)]
        used = self._holders_by_scope(db, waiting) if waiting and self.rule and self.rule.terms else {}
        for scope in waiting:
            since = self._swept[scope] = self.reached[scope]
            for reader in set(provenance.scopes_that_read(db, scope)) - self.skipped:
                self.reached[reader] = min(since, self.reached.get(reader, math.inf))
            if self.rule and self.rule.terms:
                found = self._contents(db, scope, used.get(scope, []), since, self.rule.terms)
                for one in self.rule.strike(scope, found):
                    if one.is_changed:
                        self.change(db, one)
        return bool(waiting)

    def _follow(self, db: Connection, edge: Edge) -> Held | None:
        """Reach the edge's scope, and return its copy if that is still there."""
        if edge.scope in self.skipped or edge.copy_id in self.removed[edge.copy]:
            return None
        if not (holder := holders.named(db, edge.copy)):
            self.reached[edge.scope] = -math.inf
            return None
        copy = self.changes.get((edge.copy, edge.copy_id))
        if copy := copy or next(holders.numbered(db, holder, [edge.copy_id]), None):
            self.reach(db, copy)
        return copy

    def _is_struck(self, edge: Edge) -> bool:
        copy = self.changes.get((edge.copy, edge.copy_id))
        if copy is None or edge.part == "notes":
            return False
        if edge.part == "text" or edge.copy != messages.name:
            return copy.row.get("text") != copy.stored.get("text")
        return _context(copy.row) != _context(copy.stored)


def _messages_with(
    db: Connection, holder: Holder, scope: int, terms: Collection[str], conditions: list[ColumnElement[bool]]
) -> Iterator[Held]:
    """The word index finds most of them. Those with words that it does not have must be read."""
    if len(terms) > MOST_LOOKED_UP:
        return holders.read(db, holder, messages.c.scope == scope, *conditions)
    detail = messages.c.detail
    copies = (detail[name].as_string().is_not(None) for name in ("notes", "tool_calls", "opaque"))
    unindexed = or_(~messages.c.searchable, detail["context"].as_string().not_like("[%]"), *copies)
    unindexed |= detail["context"].as_string().contains("\n")  # a first line in brackets is only the stamp
    unindexed |= messages.c.text.contains("\\n", autoescape=True)  # the index joins that to the next word
    ids = set(db.scalars(select(messages.c.id).where(messages.c.scope == scope, *conditions, unindexed)))
    keys = set(chain(*postings(db, "message", scope, [[term] for term in terms], PARTITION_SIZE)))
    for some in batches(keys):
        indexed = db.scalars(select(documents.c.item).where(documents.c.key.in_(some))).all()
        ids.update(db.scalars(select(messages.c.id).where(messages.c.id.in_(indexed), *conditions)))
    return holders.numbered(db, holder, list(ids))


def _is_in_a_prompt(one: Held) -> bool:
    """What was only overheard gets there as a copy."""
    return one.holder.table is messages and (one.row["turn"] is not None or one.row["role"] != "user")


def _context(row: holders.Row) -> str:
    return str((row["detail"] or {}).get("context", ""))


def _blank(message: Held, part: Part) -> None:
    detail = dict(message.row["detail"] or {})
    if part == "text":
        detail.pop("opaque", None)
        message.row = message.row | {"text": BLANK}
    elif part == "notes":
        detail.pop("notes", None)
    else:
        context = BLOCKS.sub(lambda block: "" if block[2] == part else block[0], _context(message.row))
        detail["context"] = context.strip()
    message.row = message.row | {"detail": detail}
