"""The operations on skills, and what other features may use. An edit is a row: it never changes a folder."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace
from sqlalchemy import Connection

from bot.access import Principal
from bot.features.skills import folders
from bot.features.skills.config import SkillsConfig
from bot.features.skills.editing import in_full
from bot.features.skills.format import SkillError, check, is_inside, slug, split
from bot.features.skills.installing import Found, Package, discover, package, place
from bot.features.skills.library import RESCAN_SECONDS, Library
from bot.features.skills.offering import lines, text_of
from i18n import tr
from memory import sessions
from memory.identity import audit
from memory.knowledge import skills
from memory.knowledge.skills import Content, Learned, Task
from memory.lazy import lazy_imports
from memory.scopes import OPERATOR

with lazy_imports():
    from memory.knowledge.forgetting import refresh_prompts

if TYPE_CHECKING:
    from bot.app import App

__all__ = [
    "RESCAN_SECONDS",
    "Found",
    "Library",
    "SkillError",
    "SkillsConfig",
    "discover",
    "in_full",
    "lines",
    "package",
    "slug",
    "split",
    "text_of",
]


def edit(
    db: Connection,
    actor: Principal,
    scope: int,
    name: str,
    new: Content,
    source: skills.Source = "person",
    task: Task | None = None,
) -> int:
    """Store a new version, and return its number. `task` is the turn whose model wrote it."""
    new = replace(new, description=" ".join(new.description.split()), body=new.body.replace("\r\n", "\n"))
    check(name, new)
    require_right(actor, scope, *skills.listing(db, [scope], [name]))
    author = None if actor.unrestricted else actor.id
    number = skills.save(db, scope, name, new, source, author=author, made_by=[task] if task else [])
    # A model that wrote it has it in its history, so its prompt, and the provider's cache, can stay.
    _record(db, actor, skills.listing(db, [scope], [name])[0], "save", refresh=not task)
    return number


def approve(db: Connection, actor: Principal, proposal: Learned) -> None:
    require_right(actor, proposal.scope, proposal)
    skills.approve(db, proposal)
    _record(db, actor, proposal, "apply")


def reject(db: Connection, actor: Principal, proposal: Learned) -> None:
    require_right(actor, proposal.scope, proposal)
    skills.drop_proposal(db, proposal.id)
    _record(db, actor, proposal, "drop", refresh=False)


def roll_back(db: Connection, actor: Principal, skill: Learned, number: int | None = None) -> int:
    """Make an earlier version current again, by default the previous one. Returns its number."""
    require_right(actor, skill.scope, skill)
    number = skills.roll_back(db, skill, number)
    _record(db, actor, skill, "restore")
    return number


def delete(db: Connection, actor: Principal, skill: Learned) -> None:
    require_right(actor, skill.scope, skill)
    skills.remove(db, skill.id)
    _record(db, actor, skill, "remove")


async def install(app: "App", found: Found, overwrite: bool, accepted: Sequence[str] = ()) -> Package:
    """For the operator. `accepted` overrules the scanner, but not a plugin."""
    hooks = app.agent.hooks
    skill = package(found, app.get(Library).config, accepted)
    if skill.target(app.home).exists() and not overwrite:
        raise SkillError(f"{skill.target(app.home)} exists. Use --replace to overwrite it.")
    reason = await hooks.first("before_install", skill.name, skill.folder, skill.origin.trust)
    if reason is not None:
        raise SkillError(f"{skill.name} is blocked: {reason}")
    await hooks.notify("after_install", skill.name, place(skill, app.home), skill.origin.trust)
    action = "install against the scanner" if skill.origin.overruled else "install"
    await app.store.write(audit.record, OPERATOR, "skill", f"{action} {skill.name}")
    await app.store.write(sessions.end_epochs)
    return skill


async def install_files(
    app: "App", name: str, files: Mapping[str, bytes], source: str, overwrite: bool
) -> Path:
    """`install` a skill that came as data, with SKILL.md among its `files`. Returns its folder."""
    if not all(map(is_inside, [name, *files])):
        raise SkillError(f"{source} is not a skill that can be installed")
    with tempfile.TemporaryDirectory(prefix="mynah-") as scratch:
        folders.write(Path(scratch, name), files)
        [found] = discover(Path(scratch, name), source)
        skill = await install(app, found, overwrite)
    return skill.target(app.home)


def require_right(actor: Principal, scope: int, *rows: Learned) -> None:
    """In a room, a skill that a person wrote or approved may be changed only by them or by an admin."""
    actor.require("member")
    if actor.reach and scope not in (actor.reach.scope, *actor.reach.linked):
        raise SkillError(tr("That is not this chat's own skill. Only the operator can change it."))
    if not actor.person.is_at_least("admin") and any(_is_anothers(actor, row) for row in rows):
        raise SkillError(tr("Someone else wrote that skill. Only they or an admin can change it."))


def _is_anothers(actor: Principal, skill: Learned) -> bool:
    return skill.by_person and skill.author not in (None, *actor.person.scopes)


def _record(db: Connection, actor: Principal, skill: Learned, action: str, refresh: bool = True) -> None:
    """What people do with their own skills is private, so it is not audited."""
    if refresh:
        refresh_prompts(db, skill.scope)
    if actor.unrestricted or _is_anothers(actor, skill):
        audit.record(db, actor.id, "skill", f"{action} {skill.id}")
