"""`/skills`: the list, one skill's history, and a person's decisions about it."""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.skills.editing import difference, fenced, may_decide
from bot.features.skills.format import slug
from bot.features.skills.library import Library, Skill
from bot.gateway.turns import Reply
from memory import sessions
from memory.knowledge import skills
from memory.knowledge.skills import Content, Learned, Version

MAX_LISTED = 60
VERSIONS_SHOWN = 10
SOURCES = {
    "learned": "learned from a task",
    "agent": "saved in a chat",
    "person": "by or approved by a person",
}


async def answer(library: Library, call: Call[App]) -> Reply:
    await library.refresh()
    match call.argument.lower().split():
        case [] | ["list"]:
            return Reply(await _listing(library, call))
        case [("approve" | "reject") as action, name]:
            return await _decide(call, slug(name), approve=action == "approve")
        case ["delete", name]:
            row = await _own(call, slug(name))
            return _changing(call, f"Deleted {row.name}.", lambda db: skills.remove(db, row.id))
        case ["rollback", name, *number] if len(number) < 2 and all(map(str.isdecimal, number)):
            return await _roll_back(call, slug(name), int(number[0][:9]) if number else None)
        case [name]:
            return Reply(await _details(library, call, slug(name)))
    raise UserError(
        "Write /skills, /skills NAME, or /skills approve, reject, rollback or delete with a name."
    )


def describe(version: Version) -> str:
    """One line of plain text."""
    facts = [f"{datetime.fromtimestamp(version.time, UTC):%Y-%m-%d}", SOURCES[version.source]]
    if version.proposed:
        facts.append("waiting for approval")
    if version.score is not None:
        facts.append(f"scored {version.score:g}")
    facts.append(f"uses: {sum(task.relation == 'used' for task in version.tasks)}")
    return f"Version {version.number}: {', '.join(facts)}. {' '.join(version.note.split())}".strip()


async def _listing(library: Library, call: Call[App]) -> str:
    usable = sorted((await library.visible(call.audience)).values(), key=lambda s: (not s.learned, s.name))
    proposals = await library.store.read(skills.listing, call.audience.own, proposed=True)
    groups = {
        "Skills (write /NAME to use one)": [f"{s.name} ({s.trust}): {s.description[:120]}" for s in usable],
        "Proposed changes (see /skills NAME)": [row.name for row in proposals],
    }
    if call.person.is_at_least("admin"):  # these name the operator's files
        known = library.in_folders.values()
        groups["Broken"] = [f"{s.file}: {s.problem}" for s in known if s.problem]
        groups["Not offered"] = [f"{s.name}: {s.unavailable}" for s in known if s.unavailable]
    return "\n\n".join(_bullets(title, items) for title, items in groups.items() if items) or "No skills yet."


def _bullets(title: str, items: list[str]) -> str:
    more = [f"and {len(items) - MAX_LISTED} more"] if len(items) > MAX_LISTED else []
    return "\n".join([f"**{title}**", *(f"- {escape_markdown(item)}" for item in items[:MAX_LISTED] + more)])


async def _details(library: Library, call: Call[App], name: str) -> str:
    skill = await library.get(call.audience, name)
    if not skill:
        raise UserError(f"There is no skill {name} here. /skills lists them.")
    parts = [f"**{name}** ({skill.trust}): {escape_markdown(skill.description)}"]
    if skill.learned:
        versions = await library.store.read(skills.history, skill.learned.id)
        parts.append(_bullets("History", [describe(version) for version in versions[:VERSIONS_SHOWN]]))
    for row in await library.store.read(skills.listing, call.audience.own, [name], proposed=True):
        parts.append(await _proposal(library, skill, row))
    return "\n\n".join(parts)


async def _proposal(library: Library, skill: Skill, row: Learned) -> str:
    current = await library.content(skill)
    proposed = await library.store.read(skills.content, row.id, row.number) or Content("", "")
    choice = f"/skills approve {row.name} or /skills reject {row.name}"
    change = await asyncio.to_thread(difference, current, proposed)
    return f"I propose this change:\n{fenced(change)}\nWrite {choice}."


async def _own(call: Call[App], name: str) -> Learned:
    rows = await call.app.store.read(skills.listing, call.audience.own, [name])
    if not rows:
        raise UserError(f"This chat has no learned skill {name}. Those in folders are the operator's.")
    _require_say(call, rows)
    return min(rows, key=lambda row: call.audience.own.index(row.scope))


def _require_say(call: Call[App], rows: list[Learned]) -> None:
    if not all(may_decide(call.person, row) for row in rows):
        raise UserError("Someone else wrote that skill. Only they or an admin can change it.")


async def _decide(call: Call[App], name: str, approve: bool) -> Reply:
    proposals = await call.app.store.read(skills.listing, call.audience.own, [name], proposed=True)
    if not proposals:
        raise UserError(f"No change to {name} is waiting.")
    _require_say(call, proposals)
    row = proposals[0]
    if approve:
        return _changing(call, f"{name} is changed.", lambda db: skills.approve(db, row))
    return Reply(f"{name} stays as it is.", store=lambda db: skills.drop_proposal(db, row.id))


async def _roll_back(call: Call[App], name: str, number: int | None) -> Reply:
    row = await _own(call, name)
    old = await call.app.store.read(skills.earlier, row, number)
    return _changing(
        call, f"{name} is back at version {old.number}.", lambda db: skills.roll_back(db, row, old.number)
    )


def _changing(call: Call[App], text: str, change: Callable[[Connection], object]) -> Reply:
    def store(db: Connection) -> None:
        change(db)
        sessions.end_epochs(db, call.audience.own)  # their prompts list the skill

    return Reply(text, store=store)
