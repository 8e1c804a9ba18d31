"""Skills: their scores, an editor, and each version with its changes and the tasks that made and used it."""

from typing import Any

from aiohttp import web
from sqlalchemy import Connection

from bot.access import Principal
from bot.errors import UserError
from bot.features.skills import service
from bot.features.skills.editing import difference
from bot.features.skills.library import Library
from bot.web.visits import Page, Visit, found
from memory.knowledge import skills
from memory.knowledge.skills import Content, Learned
from memory.reports import dashboard

SHOWN_VERSIONS = 30

page = Page("Skills", "/skills", "M13 3 5 14h6l-1 7 9-11h-6z", position=50)


@page.get()
async def show(visit: Visit) -> web.Response:
    def read(db: Connection) -> dict[str, Any]:
        proposals = skills.listing(db, None, proposed=True)
        learned = {row.id: row for row in [*proposals, *skills.listing(db, None)]}
        return {
            "learned": learned.values(),
            "proposed": {row.id for row in proposals},
            "scores": dashboard.skill_scores(db),
            "uses": dashboard.skill_uses(db),
        }

    library = visit.app.get(Library)
    await library.refresh()
    in_folders = sorted(library.in_folders.values(), key=lambda skill: (skill.usable, skill.name))
    return await visit.render("skills.html", in_folders=in_folders, **await visit.app.store.read(read))


@page.get("/{id}")
async def detail(visit: Visit) -> web.Response:
    def read(db: Connection) -> dict[str, Any]:
        skill = found(_find(db, visit) or _find(db, visit, proposed=True), "skill")
        versions = skills.history(db, skill.id)
        before = [*(version.content for version in versions[1:]), Content("", "")]
        changes = [
            (version, difference(old, version.content).splitlines())
            for version, old in zip(versions[:SHOWN_VERSIONS], before, strict=False)
        ]
        latest = next((version for version in versions if not version.proposed), None)
        return {"skill": skill, "current": latest, "changes": changes, "count": len(versions)}

    return await visit.render("skill.html", **await visit.app.store.read(read))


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
    # Compared by time, since a proposal that replaces another takes over its number.
    made = {version.number: str(version.time) for version in skills.history(db, skill.id)}
    if made.get(skill.number) != visit.text("seen"):
        raise UserError("This skill has changed since you opened it. Load the page again to see how.")
    return skill
