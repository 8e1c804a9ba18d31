"""Plans for a message deleted on its platform, an undone turn, an ended link or share, and retention."""

import math
from collections.abc import Iterable, Iterator, Sequence, Set

from sqlalchemy import Connection, select

from memory import people, provenance, rooms
from memory.chats.files import files
from memory.identity.connections import connections
from memory.knowledge import facts, skills
from memory.provenance import Edge, edges
from memory.removal import holders, passages
from memory.removal.holders import Held
from memory.removal.plan import CLOCK_SKEW, Plan
from memory.removal.repeats import Repeats
from memory.transcripts import messages


def deleted(db: Connection, plan: Plan, scope: int, source_id: str, turn: int) -> None:
    """The message goes, with its files and the facts that rest on it. `turn` is its row in the inbox."""
    every = holders.holders()
    said = [
        one
        for table in (messages, rooms.lines)
        for one in holders.read(db, every[table.name], table.c.scope == scope, table.c.source_id == source_id)
    ]
    # An album or a long paste is stored as one message.
    merged = [edge.copy_id for edge in provenance.out_of(db, "inbox", [turn]) if edge.part == "text"]
    said += holders.numbered(db, every[messages.name], merged)
    turns = [turn, *(one.row["turn"] for one in said if one.row.get("turn"))]
    said += holders.read(db, every[files.name], files.c.turn.in_(turns), files.c.kind == "attached")
    unsupported = unsupported_facts(db, _edges_from(db, said))
    plan.rule = _repeats_of(db, plan, [*said, *unsupported])
    plan.only_own_turns = True
    plan.remove(db, [*said, *unsupported])


def undone(db: Connection, plan: Plan, ids: Sequence[int]) -> None:
    """The messages stay, hidden, and so does what tools did. What was picked up from them goes."""
    said = list(holders.numbered(db, holders.holders()[messages.name], ids))
    copies = _edges_from(db, said)
    plan.remove(db, [fact for fact in unsupported_facts(db, copies) if fact.row["origin"] == "captured"])
    plan.cut(db, copies)


def unlinked(
    db: Connection, plan: Plan, scopes: Sequence[int], others: Sequence[int], own_rooms: Set[int]
) -> None:
    """`scopes` lose what they have from `others`, and from each room that they are not in themselves."""
    plan.skipped |= set(others)
    # No row says which rooms the others opened: an account can be in one without having written there.
    out_of_reach = [*others, *({room.scope for room in rooms.every(db)} - own_rooms)]
    copies = provenance.where(db, edges.c.scope.in_(scopes), edges.c.origin.in_(out_of_reach))
    plan.rule = rule = Repeats(is_going=lambda one: one.scope in others)
    for edge in copies:
        source, copy = _held(db, edge.source, edge.source_id), _held(db, edge.copy, edge.copy_id)
        if source and edge.part != "confirms":
            rule.add(source, since=copy.time - CLOCK_SKEW if copy else -math.inf)
    for text, when in fetched(db, copies):
        rule.add_text(text, when)
    # Their words may also have come by way of a reply, or of a pinned fact that is gone by now.
    typed = messages.c.scope.in_(others), messages.c.role == "user", messages.c.searchable
    for said in holders.read(db, holders.holders()[messages.name], *typed):
        rule.add(said)
    for holder in holders.holders_in(db).values():
        for pinned in holders.read(db, holder, holder.table.c.scope.in_(others)) if holder.is_pinned else ():
            rule.add(pinned)
    # A change to a skill is stored with that skill, whichever account made it.
    versions = skills.versions.c
    written = versions.scope.in_(scopes), versions.author.in_(others)
    changes = list(holders.read(db, holders.holders()[skills.versions.name], *written))
    plan.remove(db, changes)
    plan.cut(db, copies)
    plan.reached = dict.fromkeys(scopes, -math.inf)
    plan.touched |= set(scopes)


def fetched(db: Connection, copies: Iterable[Edge]) -> Iterator[tuple[str, float]]:
    """What was read through a connection, and when. Its words are in no row but these copies."""
    through = [edge for edge in copies if edge.source == connections.name and edge.copy == messages.name]
    for one in holders.numbered(db, holders.holders()[messages.name], [edge.copy_id for edge in through]):
        yield one.row["text"], one.time - CLOCK_SKEW


def unshared(db: Connection, plan: Plan, table: str, ids: Sequence[int], keepers: Sequence[int]) -> None:
    """These versions of a shared fact or skill go. The scopes in `keepers` keep the words."""
    going = list(holders.numbered(db, holders.holders()[table], ids))
    plan.skipped |= set(keepers)
    keys = {one.key for one in going}
    authors = [people.get(db, author).name for author in {one.author for one in going} if author]
    plan.rule = rule = Repeats(authors, lambda one: one.key in keys)
    for one in going:
        rule.add(one)
    plan.remove(db, going)


def expired(db: Connection, plan: Plan, before: float) -> None:
    """What is kept on purpose stays: facts, notes, skills, jobs, to-dos and the files that people made."""
    for holder in holders.holders().values():
        if holder.expired:
            plan.remove(db, holders.read(db, holder, holder.expired(before)))


def unsupported_facts(db: Connection, going: Iterable[Edge]) -> list[Held]:
    """The facts that do not stand once the sources of these edges have gone."""
    lost = {edge for edge in going if edge.copy == facts.facts.name}
    found = holders.numbered(db, holders.holders()[facts.facts.name], list({edge.copy_id for edge in lost}))
    return [fact for fact in found if not is_supported(db, fact, lost)]


def is_supported(db: Connection, fact: Held, lost: set[Edge]) -> bool:
    """Whether the fact was said apart from the lost sources, or owes none of its words to them."""
    every = provenance.into(db, facts.facts.name, [fact.row["id"]])
    gone = [edge for edge in every if edge in lost and edge.part == "text"]
    left = [edge for edge in every if edge not in lost]
    if not gone or any(edge.part == "confirms" for edge in left):
        return True
    own = passages.substantial(passages.telling(fact.row["text"]))
    from_left, from_gone = (own & _terms(db, some) for some in (left, gone))
    return bool(from_left) and from_gone <= from_left


def _terms(db: Connection, some: Sequence[Edge]) -> frozenset[str]:
    ids = [edge.source_id for edge in some if edge.source == messages.name]
    return passages.telling("\n".join(db.scalars(select(messages.c.text).where(messages.c.id.in_(ids)))))


def _edges_from(db: Connection, found: Iterable[Held]) -> list[Edge]:
    return [edge for one in found for edge in provenance.out_of(db, one.holder.table.name, [one.row["id"]])]


def _held(db: Connection, table: str, number: int) -> Held | None:
    holder = holders.named(db, table)
    return next(holders.numbered(db, holder, [number]), None) if holder else None


def _repeats_of(db: Connection, plan: Plan, said: Sequence[Held]) -> Repeats:
    rule = Repeats(one.row["sender"] for one in said if "sender" in one.row)
    for one in said:
        rule.add(one)
    paths = {one.row["path"] for one in said if one.holder.table is files}
    for file in plan.text_files(said[0].scope, -math.inf) if paths else ():
        if file.row["path"] in paths:
            rule.add(file)
    return rule
