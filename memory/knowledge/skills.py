"""Learned skills, their versions, and the tasks that made and used each one.

A skill is its newest version that is not a proposal. A rollback adds a copy of an old one, and loses none.
"""

import time
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any, Literal

import msgspec
from msgspec import Struct
from sqlalchemy import Column, Connection, Double, Index, Integer, Text, delete, exists, func, insert, select

from i18n import tr
from memory import provenance, transcripts
from memory.errors import Refusal
from memory.schema import Id, fetch, fetch_one, id_column, table
from memory.search import indexing
from memory.transcripts import Entry, messages

# The background review, `skill_manage`, a person's edit, or the copy that a person gave to others.
Source = Literal["learned", "agent", "person", "shared"]
Relation = Literal["made", "used", "evidence"]  # evidence: partly alike; kept until several add up

_DESCRIPTION, _BODY = "/description", "/body"  # no file of a skill has such a path


class Content(Struct, frozen=True):
    description: str
    body: str
    files: dict[str, str] = {}  # by path within the skill


class Task(Struct, frozen=True):
    """A turn that bears on a skill. Its words stay in the transcript alone."""

    scope: int
    author: int | None
    session: int
    turn: int


class _StoredSkill(Struct, frozen=True):
    id: int
    scope: int
    author: int | None  # who began it
    name: str


class Learned(_StoredSkill, frozen=True):
    number: int
    description: str
    by_person: bool  # a person wrote or approved a version, so the next change needs their approval too


class TaskRecord(Struct, frozen=True):
    relation: Relation
    session: int
    turn: int
    time: float
    request: str | None  # what was asked, unless that has since been hidden or erased


class _StoredVersion(Struct, kw_only=True):
    number: int
    proposed: bool  # it waits for a person's approval
    source: Source
    score: float | None
    note: str
    time: float
    description: str
    body: str
    files: dict[str, str]


class Version(_StoredVersion, kw_only=True):
    tasks: list[TaskRecord] = []

    @property
    def content(self) -> Content:
        return Content(self.description, self.body, self.files)


skills = table("skills", _StoredSkill, Index(None, "scope", "name", unique=True))
versions = table(
    "skill_versions",
    _StoredVersion,
    id_column(),
    Column("scope", Id, nullable=False),
    Column("author", Id),
    Column("skill", Id, nullable=False),
    Column("number", Integer, nullable=False),
    Index(None, "skill", "number", unique=True),
    key=(),
)
tasks = table(
    "skill_tasks",
    Task,
    id_column(),
    Column("skill", Id, nullable=False),
    Column("number", Integer, nullable=False),  # of the version
    Column("relation", Text, nullable=False),
    Column("time", Double, nullable=False),
    Index(None, "skill"),
    Index(None, "scope", "turn"),
    key=(),
)


def search_text(name: str, description: str) -> str:
    return f"{name.replace('-', ' ')}: {description}"


def listing(
    db: Connection,
    scopes: Sequence[int] | None,
    names: Sequence[str] | None = None,
    *,
    proposed: bool = False,
) -> list[Learned]:
    """The skills of these scopes, or the proposals among them. `None`, every scope, is for the operator."""
    other = versions.alias()
    own = other.c.skill == skills.c.id
    newest = select(func.max(other.c.number)).where(own, other.c.proposed == proposed).scalar_subquery()
    by_person = exists().where(own, other.c.source.in_(("person", "shared")))
    query = (
        select(skills, versions.c.number, versions.c.description, by_person)
        .join_from(skills, versions, (versions.c.skill == skills.c.id) & (versions.c.number == newest))
        .order_by(skills.c.name, skills.c.scope)
    )
    if scopes is not None:
        query = query.where(skills.c.scope.in_(scopes))
    if names is not None:
        query = query.where(skills.c.name.in_(names))
    return [Learned(*row) for row in db.execute(query)]


def shared(db: Connection, names: Sequence[str] | None = None) -> list[Learned]:
    """Those that people gave to the household or a room."""
    given = db.execute(select(versions.c.scope, versions.c.skill).where(versions.c.source == "shared")).all()
    ids = {row.skill for row in given}
    return [skill for skill in listing(db, list({row.scope for row in given}), names) if skill.id in ids]


def version_ids(db: Connection, skill: int) -> list[int]:
    return list(db.scalars(select(versions.c.id).where(versions.c.skill == skill)))


def names_of(db: Connection, scopes: Sequence[int], ids: Sequence[int]) -> dict[int, str]:
    query = select(skills.c.id, skills.c.name).where(skills.c.scope.in_(scopes), skills.c.id.in_(ids))
    return {row.id: row.name for row in db.execute(query)}


def owners(db: Connection) -> set[int]:
    """The scopes that have any skill."""
    return set(db.scalars(select(skills.c.scope).distinct()))


def content(db: Connection, skill: int, number: int) -> Content | None:
    return fetch_one(db, Content, select(versions).filter_by(skill=skill, number=number))


def save(
    db: Connection,
    scope: int,
    name: str,
    new: Content,
    source: Source,
    *,
    author: int | None = None,
    made_by: Sequence[Task] = (),
    made_from: Sequence[provenance.Source] = (),
    score: float | None = None,
    note: str = "",
    proposed: bool = False,
) -> int:
    """Add a version, and the skill if it is new; return its number.

    A waiting proposal stays the newest, unless another takes its place.
    """
    skill = _find_or_add(db, scope, name, author)
    if proposed:
        drop_proposal(db, skill)
    settled = select(func.max(versions.c.number)).where(versions.c.skill == skill, ~versions.c.proposed)
    number: int = (db.scalar(settled) or 0) + 1
    _move_proposal(db, skill, number + 1)
    details = {"proposed": proposed, "source": source, "score": score, "note": note, "time": time.time()}
    keys = {"scope": scope, "author": author, "skill": skill, "number": number}
    values = keys | details | msgspec.structs.asdict(new)
    version = db.execute(insert(versions).returning(versions.c.id), values).scalar_one()
    provenance.detach(db, versions.name, [version])  # a dropped proposal may have had this id
    provenance.record(db, scope, provenance.Source(versions.name, version), made_from, "read")
    for task in made_by:
        said = provenance.rows(messages.name, transcript(db, task))
        provenance.record(db, scope, provenance.Source(versions.name, version), said, "read")
        db.execute(delete(tasks).where(tasks.c.relation == "evidence", *_of(task)))
        record_task(db, skill, number, "made", task)
    if not proposed:
        indexing.index(db, "skill", scope, skill, search_text(name, new.description), author)
    return number


def earlier(db: Connection, skill: Learned, number: int | None = None) -> Version:
    """By default, the one before the current one. Raises `Refusal` if there is none."""
    kept = {v.number: v for v in history(db, skill.id) if not v.proposed and v.number != skill.number}
    if not kept:
        raise Refusal(tr("{name} has no earlier version.", name=skill.name))
    old = kept.get(max(kept) if number is None else number)
    if not old:
        raise Refusal(
            tr(
                "The earlier versions of {name} are {sorted}.",
                name=skill.name,
                sorted=", ".join(map(str, sorted(kept))),
            )
        )
    return old


def roll_back(db: Connection, skill: Learned, number: int | None = None) -> int:
    """Make an `earlier` version current again, and return that one's number."""
    old = earlier(db, skill, number)
    note = f"Rolled back to version {old.number}"
    author = db.scalar(select(versions.c.author).filter_by(skill=skill.id, number=old.number))
    save(db, skill.scope, skill.name, old.content, old.source, author=author, score=old.score, note=note)
    return old.number


def approve(db: Connection, proposal: Learned) -> None:
    this = (versions.c.skill == proposal.id) & (versions.c.number == proposal.number)
    author = db.scalar(
        versions.update().where(this).values(proposed=False, source="person").returning(versions.c.author)
    )
    text = search_text(proposal.name, proposal.description)
    indexing.index(db, "skill", proposal.scope, proposal.id, text, author)


def drop_proposal(db: Connection, skill: int) -> None:
    dropping = delete(versions).where(versions.c.skill == skill, versions.c.proposed)
    for number in db.scalars(dropping.returning(versions.c.number)).all():
        db.execute(delete(tasks).where(tasks.c.skill == skill, tasks.c.number == number))


def _move_proposal(db: Connection, skill: int, number: int) -> None:
    if old := db.scalar(select(versions.c.number).where(versions.c.skill == skill, versions.c.proposed)):
        for rows in (versions, tasks):
            db.execute(rows.update().filter_by(skill=skill, number=old).values(number=number))


def remove(db: Connection, skill: int) -> None:
    """Delete a skill with its whole history."""
    db.execute(delete(skills).where(skills.c.id == skill))
    db.execute(delete(versions).where(versions.c.skill == skill))
    db.execute(delete(tasks).where(tasks.c.skill == skill))
    indexing.remove(db, "skill", [skill])


def added_by(db: Connection, version: int) -> str:
    """The lines that this version has, and the one before it has not."""
    return "\n".join(line for changes in _changes(db, version).values() for line in changes)


def without(db: Connection, version: int, later: dict[str, Any]) -> dict[str, Any]:
    """A later version's content, with the lines that this one brought in put back as they were."""
    changes = _changes(db, version)
    content = Content(later["description"], later["body"], later["files"])
    parts = {name: _undone(text, changes.get(name, {})) for name, text in _parts(content).items()}
    description = parts.pop(_DESCRIPTION) or "Its description was removed."
    body = parts.pop(_BODY)
    files = {name: text for name, text in parts.items() if text.strip() or not content.files[name].strip()}
    return {"description": description, "body": body, "files": files}


def remove_versions(db: Connection, ids: Sequence[int]) -> None:
    deleting = delete(versions).where(versions.c.id.in_(ids)).returning(versions.c.skill, versions.c.number)
    for skill, number in db.execute(deleting).all():
        db.execute(delete(tasks).where(tasks.c.skill == skill, tasks.c.number == number))
        revised(db, skill)


def revised(db: Connection, skill: int) -> None:
    """Bring a skill in line with the versions that are left. It now belongs to whoever wrote the first."""
    left = db.execute(select(versions).where(versions.c.skill == skill).order_by(versions.c.number)).all()
    if not (current := [version for version in left if not version.proposed]):
        remove(db, skill)
        return
    handing_over = skills.update().where(skills.c.id == skill).values(author=current[0].author)
    name = db.execute(handing_over.returning(skills.c.name)).scalar_one()
    last = current[-1]
    indexing.index(db, "skill", last.scope, skill, search_text(name, last.description), last.author)


def _parts(version: Any) -> dict[str, str]:
    return {**version.files, _DESCRIPTION: version.description, _BODY: version.body}


def _changes(db: Connection, version_id: int) -> dict[str, dict[str, list[str]]]:
    """For each part, the lines that are new in this version, each with the lines that it replaced."""
    version = db.execute(select(versions).where(versions.c.id == version_id)).one()
    earlier = select(versions).where(versions.c.skill == version.skill, versions.c.number < version.number)
    rows = db.execute(earlier.order_by(versions.c.number)).all()
    known = {line for row in rows for text in _parts(row).values() for line in text.splitlines()}
    found: dict[str, dict[str, list[str]]] = {}
    for name, text in _parts(version).items():
        old = (_parts(rows[-1]).get(name, "") if rows else "").splitlines()
        new = text.splitlines()
        for _, old_start, old_end, start, end in SequenceMatcher(None, old, new, False).get_opcodes():
            added = [line for line in new[start:end] if line.strip() and line not in known]
            for place, line in enumerate(added):
                found.setdefault(name, {})[line] = [] if place else old[old_start:old_end]
    return found


def _undone(text: str, changes: dict[str, list[str]]) -> str:
    return "\n".join(kept for line in text.split("\n") for kept in changes.get(line.rstrip("\r"), [line]))


def history(db: Connection, skill: int) -> list[Version]:
    """Every version, newest first, with the tasks that made and used it."""
    columns = [versions.c[name] for name in _StoredVersion.__struct_fields__]
    rows = db.execute(select(*columns).where(versions.c.skill == skill).order_by(versions.c.number.desc()))
    found = {row.number: Version(**row._asdict()) for row in rows}
    request = (
        select(func.substr(messages.c.text, 1, 200))
        .where(messages.c.session == tasks.c.session, messages.c.turn == tasks.c.turn)
        .where(messages.c.role == "user", ~messages.c.hidden)
        .order_by(messages.c.id)
        .limit(1)
        .scalar_subquery()
    )
    records = select(tasks.c.number, tasks.c.relation, tasks.c.session, tasks.c.turn, tasks.c.time, request)
    for number, *values in db.execute(records.where(tasks.c.skill == skill).order_by(tasks.c.id)):
        if number in found:
            found[number].tasks.append(TaskRecord(*values))
    return list(found.values())


def record_task(db: Connection, skill: int, number: int, relation: Relation, task: Task) -> None:
    values = {"skill": skill, "number": number, "relation": relation}
    if not db.scalar(select(tasks.c.id).filter_by(**values).where(*_of(task))):
        db.execute(insert(tasks), values | msgspec.structs.asdict(task) | {"time": time.time()})


def add_evidence(db: Connection, name: str, number: int, task: Task) -> None:
    """Keep a task that is somewhat like the skill of this name, wherever that skill lives."""
    record_task(db, _find_or_add(db, task.scope, name, task.author), number, "evidence", task)


def evidence(db: Connection, scope: int, name: str) -> list[Task]:
    """Tasks that have been forgotten or undone since are left out."""
    in_task = messages.c.session == tasks.c.session, messages.c.turn == tasks.c.turn
    query = (
        select(tasks.c.scope, tasks.c.author, tasks.c.session, tasks.c.turn)
        .join(skills, skills.c.id == tasks.c.skill)
        .where(skills.c.scope == scope, skills.c.name == name, tasks.c.relation == "evidence")
        .where(exists().where(*in_task, ~messages.c.hidden))
        .order_by(tasks.c.id)
    )
    return fetch(db, Task, query)


def is_reviewed(db: Connection, task: Task) -> bool:
    return db.scalar(select(tasks.c.id).where(tasks.c.relation != "used", *_of(task))) is not None


def transcript(db: Connection, task: Task) -> list[Entry]:
    in_task = (messages.c.session == task.session, messages.c.turn == task.turn)
    return transcripts.matching(db, messages.c.scope == task.scope, *in_task)


def _of(task: Task) -> tuple[Any, ...]:
    return tasks.c.scope == task.scope, tasks.c.turn == task.turn


def _find_or_add(db: Connection, scope: int, name: str, author: int | None) -> int:
    found: int | None = db.scalar(select(skills.c.id).filter_by(scope=scope, name=name))
    values = {"scope": scope, "name": name, "author": author}
    return found or db.execute(insert(skills).returning(skills.c.id), values).scalar_one()
