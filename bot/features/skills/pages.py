"""Skills: their scores, an editor, and each version with its changes and the tasks that made and used it."""

import asyncio
from contextlib import suppress
from typing import Any

from aiohttp import web
from sqlalchemy import Connection

from bot.access import Principal
from bot.errors import UserError
from bot.features.skills import service
from bot.features.skills.editing import difference
from bot.features.skills.library import Library
from bot.web.paging import Pager
from bot.web.visits import Page, Visit, found
from memory import rooms
from memory.knowledge import skills
from memory.knowledge.skills import Content, Learned, Version
from memory.reports import dashboard
from memory.scopes import SHARED, Audience

LISTED = 50
SHOWN_VERSIONS = 30

page = Page("Skills", "/skills", "M13 3 5 14h6l-1 7 9-11h-6z", position=50)


@page.get()
async def show(visit: Visit) -> web.Response:
    def read(db: Connection) -> dict[str, Any]:
        proposals = skills.listing(db, None, proposed=True)
        learned = {row.id: row for row in [*proposals, *skills.listing(db, None)]}
        return {
            "learned": Pager(visit, LISTED, "learned").cut(list(learned.values())),
            "proposed": {row.id for row in proposals},
            "scores": dashboard.skill_scores(db),
            "uses": dashboard.skill_uses(db),
        }

    library = visit.app.get(Library)
    await library.refresh()
    in_folders = sorted(library.in_folders.values(), key=lambda skill: (skill.usable, skill.name))
    folders = Pager(visit, LISTED, "folders").cut(in_folders)
    return await visit.render("skills.html", folders=folders, **await visit.app.store.read(read))


@page.get("/{id}")
async def detail(visit: Visit) -> web.Response:
    store = visit.app.store
    skill = found(await store.read(lambda db: _find(db, visit) or _find(db, visit, proposed=True)), "skill")
    versions = await store.read(skills.history, skill.id)
    settled = [version for version in versions if not version.proposed]
    before = [*(version.content for version in versions[1:]), await _original(visit, skill)]
    shown = Pager(visit, SHOWN_VERSIONS, "versions").cut(list(zip(versions, before, strict=True)))
    changes = ((version, difference(old, version.content).splitlines()) for version, old in shown)
    return await visit.render(
        "skill.html",
        skill=skill,
        current=next(iter(settled), None),
        versions=await asyncio.to_thread(shown.showing, changes),
        seen=_stamp(settled),
        seen_proposal=_stamp(versions),
    )


async def _original(visit: Visit, skill: Learned) -> Content:
    """That of the shared skill, or the one in a folder, which this one hides."""
    library = visit.app.get(Library)
    room = await visit.app.store.read(rooms.get, skill.scope)
    reads_shared = skill.scope != SHARED and (not room or room.shared)
    if hidden := await library.get(Audience(skill.scope, shared=reads_shared, sealed=True), skill.name):
        with suppress(service.SkillError):  # it is broken, and so hides nothing
            return await library.content(hidden)
    return Content("", "")


@page.post("/{id}")
async def edit(visit: Visit) -> web.Response:
    def save(db: Connection, actor: Principal) -> str:
        skill = _as_seen(db, visit)
        old = found(skills.content(db, skill.id, skill.number), "version")
        new = Content(visit.text("description"), visit.text("body"), old.files)
        if new == old:
            return "Nothing was changed."
        return f"Saved as version {service.edit(db, actor, skill.scope, skill.name, new)}."

    return visit.done(await visit.perform(save))


@page.post("/{id}/roll-back")
async def roll_back(visit: Visit) -> web.Response:
    def restore(db: Connection, actor: Principal) -> str:
        skill = _as_seen(db, visit)
        return f"{skill.name} is back at version {service.roll_back(db, actor, skill, visit.number('to'))}."

    return visit.done(await visit.perform(restore))


@page.post("/{id}/approve")
async def approve(visit: Visit) -> web.Response:
    await visit.perform(lambda db, actor: service.approve(db, actor, _as_seen(db, visit, proposed=True)))
    return visit.done("The change is approved.")


@page.post("/{id}/reject")
async def reject(visit: Visit) -> web.Response:
    await visit.perform(lambda db, actor: service.reject(db, actor, _as_seen(db, visit, proposed=True)))
    return visit.done("The change is rejected.", page.path)


@page.post("/{id}/delete")
async def delete(visit: Visit) -> web.Response:
    def remove(db: Connection, actor: Principal) -> str:
        skill = _as_seen(db, visit)
        service.delete(db, actor, skill)
        return f"{skill.name} is deleted."

    return visit.done(await visit.perform(remove), page.path)


def _find(db: Connection, visit: Visit, proposed: bool = False) -> Learned | None:
    rows = skills.listing(db, None, proposed=proposed)
    return next((row for row in rows if row.id == visit.number("id")), None)


def _as_seen(db: Connection, visit: Visit, proposed: bool = False) -> Learned:
    """The skill or its proposal, unless it has changed since the page was loaded."""
    skill = found(_find(db, visit, proposed), "proposal" if proposed else "skill")
    versions = [version for version in skills.history(db, skill.id) if version.number <= skill.number]
    if _stamp(versions) != visit.text("seen"):
        raise UserError("This skill has changed since you opened it. Load the page again to see how.")
    return skill


def _stamp(versions: list[Version]) -> str:
    """When the latest of them was made. A proposal's number is no guide, as it passes to other versions."""
    return str(max((version.time for version in versions), default=0))
