"""Skills: their scores, an editor, and each version with its changes and the tasks that made and used it."""

from collections.abc import Callable
from typing import Any

from aiohttp import web
from sqlalchemy import Connection

from bot.errors import UserError
from bot.features.skills.editing import difference, save_by_person
from bot.features.skills.install import open_library
from bot.web.visits import Page, Visit, found
from memory.identity import audit
from memory.knowledge import forgetting, skills
from memory.knowledge.skills import Content, Learned
from memory.reports import dashboard
from memory.scopes import OPERATOR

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

    library = open_library(visit.app)
    await library.refresh()
    in_folders = sorted(library.in_folders.values(), key=lambda skill: (skill.usable, skill.name))
    return await visit.render("skills.html", in_folders=in_folders, **await visit.app.store.read(read))


@page.get("/{id}")
async def detail(visit: Visit) -> web.Response:
    def read(db: Connection) -> dict[str, Any]:
        current, proposal = _find(db, visit), _find(db, visit, proposed=True)
        skill = found(current or proposal, "skill")
        versions = skills.history(db, skill.id)
        before = [*(version.content for version in versions[1:]), Content("", "")]
        changes = [
            (version, difference(old, version.content).splitlines())
            for version, old in zip(versions[:SHOWN_VERSIONS], before, strict=False)
        ]
        standing = next((version for version in versions if not version.proposed), None)
        return {"skill": skill, "current": standing, "changes": changes, "count": len(versions)}

    return await visit.render("skill.html", **await visit.app.store.read(read))


@page.post("/{id}")
async def edit(visit: Visit) -> web.Response:
    def save(db: Connection, skill: Learned) -> str:
        old = found(skills.content(db, skill.id, skill.number), "version")
        new = Content(visit.text("description"), visit.text("body"), old.files)
        if new == old:
            return "Nothing was changed."
        return f"Saved as version {save_by_person(db, skill.scope, skill.name, new)}."

    return await _change(visit, save)


@page.post("/{id}/roll-back")
async def roll_back(visit: Visit) -> web.Response:
    def restore(db: Connection, skill: Learned) -> str:
        return f"{skill.name} is back at version {skills.roll_back(db, skill, visit.number('to'))}."

    return await _change(visit, restore)


@page.post("/{id}/approve")
async def approve(visit: Visit) -> web.Response:
    def apply(db: Connection, proposal: Learned) -> str:
        skills.approve(db, proposal)
        return "The change is approved."

    return await _change(visit, apply, proposed=True)


@page.post("/{id}/reject")
async def reject(visit: Visit) -> web.Response:
    def drop(db: Connection, proposal: Learned) -> str:
        skills.drop_proposal(db, proposal.id)
        return "The change is rejected."

    return await _change(visit, drop, page.path, proposed=True)


@page.post("/{id}/delete")
async def delete(visit: Visit) -> web.Response:
    def remove(db: Connection, skill: Learned) -> str:
        skills.remove(db, skill.id)
        return f"{skill.name} is deleted."

    return await _change(visit, remove, page.path)


def _find(db: Connection, visit: Visit, proposed: bool = False) -> Learned | None:
    return next(
        (row for row in skills.listing(db, None, proposed=proposed) if row.id == visit.number("id")), None
    )


async def _change(
    visit: Visit,
    change: Callable[[Connection, Learned], str],
    location: str = "",
    proposed: bool = False,
) -> web.Response:
    def write(db: Connection) -> str:
        skill = found(_find(db, visit, proposed), "proposal" if proposed else "skill")
        # By its time, since a proposal that replaces another takes over its number.
        made = {version.number: str(version.time) for version in skills.history(db, skill.id)}
        if made.get(skill.number) != visit.text("seen"):
            raise UserError("This skill has changed since you opened it. Load the page again to see how.")
        notice = change(db, skill)
        forgetting.refresh_prompts(db, skill.scope)
        audit.record(db, OPERATOR, "skill", f"{change.__name__} {skill.id}")
        return notice

    return visit.done(await visit.app.store.write(write), location)
