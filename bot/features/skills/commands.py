"""`/skills`, with which people list skills and decide on them, and `/NAME`, which invokes one."""

import asyncio
from datetime import UTC, datetime

from sqlalchemy import Connection

from adapters.envelope import Envelope
from adapters.markdown import escape_markdown
from agent import prompt
from agent.context import TurnContext
from bot.app import App
from bot.commands import Call, bullets
from bot.errors import UserError
from bot.features.skills import offering, service
from bot.features.skills.editing import difference, fenced
from bot.features.skills.format import slug
from bot.features.skills.library import Library, Skill
from bot.gateway.incoming import parse_command
from bot.gateway.turns import Reply
from i18n import tr, tr_noop
from memory import inbox
from memory.knowledge import skills
from memory.knowledge.skills import Content, Learned, Version
from memory.rooms import Room
from memory.scopes import Audience
from memory.transcripts import Entry

MAX_LISTED = 60
VERSIONS_SHOWN = 10
SOURCES = {
    "learned": tr_noop("learned from a task"),
    "agent": tr_noop("saved in a chat"),
    "person": tr_noop("by or approved by a person"),
    "shared": tr_noop("shared by a member"),
}


async def answer(call: Call[App]) -> Reply:
    library = call.app.get(Library)
    actor = call.principal
    await library.refresh()
    match call.argument.lower().split():
        case [] | ["list"]:
            return Reply(await _listing(library, call))
        case ["approve", name]:
            row = await _own(call, slug(name), proposed=True)
            return Reply(
                tr("{name} is changed.", name=row.name), store=lambda db: service.approve(db, actor, row)
            )
        case ["reject", name]:
            row = await _own(call, slug(name), proposed=True)
            return Reply(
                tr("{name} stays as it is.", name=row.name), store=lambda db: service.reject(db, actor, row)
            )
        case ["delete", name]:
            row = await _own(call, slug(name))
            return Reply(
                tr("Deleted {name}.", name=row.name), store=lambda db: service.delete(db, actor, row)
            )
        case ["rollback", name, *number] if len(number) < 2 and all(map(str.isdecimal, number)):
            row = await _own(call, slug(name))
            old = await library.store.read(skills.earlier, row, int(number[0][:9]) if number else None)
            text = tr("{name} is back at version {number}.", name=row.name, number=old.number)
            return Reply(text, store=lambda db: service.roll_back(db, actor, row, old.number))
        case [name]:
            return Reply(await _details(library, call, slug(name)))
    raise UserError(
        tr("Write /skills, /skills NAME, or /skills approve, reject, rollback or delete with a name.")
    )


async def invoke(call: Call[App]) -> Reply | None:
    skill = await call.app.get(Library).get(call.audience, call.name)
    if skill and skill.for_people:
        return await call.app.responder.answer_message(call.run)
    overheard = call.room and call.room.mention_only and not call.envelope.mentioned
    return Reply(reason="Mynah was not mentioned") if overheard else None


def is_invoked(library: Library, db: Connection, envelope: Envelope, room: Room) -> bool:
    """Until the folders have been read, any name may be a skill's."""
    if not (name := slug(parse_command(envelope.text)[0])):
        return False
    if library.scanned is None or name in library.by_name:
        return True
    return bool(skills.listing(db, Audience(room.scope, shared=room.shared).scopes, [name]))


async def attach(app: App, context: TurnContext, envelope: Envelope, entry: Entry) -> None:
    """Put the skill beside the `/skill-name` message that invoked it."""
    name, _ = parse_command(envelope.text)
    if context.turn.kind != inbox.COMMAND or app.commands.get(name):
        return
    library = app.get(Library)
    if skill := await library.get(context.audience, name):
        text = await offering.load(library, context, skill)
        entry.detail.context += f"\n{prompt.fenced('skill', text)}\n\n[Follow that skill for this request.]"
        entry.made_from(skill.sources, "skill")


def describe(version: Version) -> str:
    """One line of plain text."""
    facts = [f"{datetime.fromtimestamp(version.time, UTC):%Y-%m-%d}", tr(SOURCES[version.source])]
    if version.proposed:
        facts.append(tr("waiting for approval"))
    if version.score is not None:
        facts.append(tr("scored {score:g}", score=version.score))
    facts.append(tr("uses: {count}", count=sum(task.relation == "used" for task in version.tasks)))
    heading = tr("Version {number}: {facts}.", number=version.number, facts=", ".join(facts))
    return f"{heading} {' '.join(version.note.split())}".strip()


async def _listing(library: Library, call: Call[App]) -> str:
    usable = sorted((await library.visible(call.audience)).values(), key=lambda s: (not s.learned, s.name))
    proposals = await library.store.read(skills.listing, call.audience.own, proposed=True)
    groups = {
        tr("Skills (write /NAME to use one)"): [
            f"{s.name} ({s.trust}): {s.description[:120]}" for s in usable
        ],
        tr("Proposed changes (see /skills NAME)"): [row.name for row in proposals],
    }
    if call.person.is_at_least("admin") and not call.room:  # these name the operator's files
        known = library.in_folders.values()
        groups[tr("Broken")] = [f"{s.file}: {s.problem}" for s in known if s.problem]
        groups[tr("Not offered")] = [f"{s.name}: {s.unavailable}" for s in known if s.unavailable]
    return "\n\n".join(_bullets(title, items) for title, items in groups.items() if items) or tr(
        "No skills yet."
    )


def _bullets(title: str, items: list[str]) -> str:
    return f"**{title}**\n{bullets(items, most=MAX_LISTED)}"


async def _details(library: Library, call: Call[App], name: str) -> str:
    skill = await library.get(call.audience, name)
    if not skill:
        raise UserError(tr("There is no skill {name} here. /skills lists them.", name=name))
    parts = [f"**{name}** ({skill.trust}): {escape_markdown(skill.description)}"]
    if skill.learned:
        versions = await library.store.read(skills.history, skill.learned.id)
        parts.append(_bullets(tr("History"), [describe(version) for version in versions[:VERSIONS_SHOWN]]))
    for row in await library.store.read(skills.listing, call.audience.own, [name], proposed=True):
        parts.append(await _proposal(library, skill, row))
    return "\n\n".join(parts)


async def _proposal(library: Library, skill: Skill, row: Learned) -> str:
    current = await library.content(skill)
    proposed = await library.store.read(skills.content, row.id, row.number) or Content("", "")
    choice = tr("Write /skills approve {name} or /skills reject {name}.", name=row.name)
    change = await asyncio.to_thread(difference, current, proposed)
    return f"{tr('I propose this change:')}\n{fenced(change)}\n{choice}"


async def _own(call: Call[App], name: str, proposed: bool = False) -> Learned:
    rows = await call.app.store.read(skills.listing, call.audience.own, [name], proposed=proposed)
    if not rows and proposed:
        raise UserError(tr("No change to {name} is waiting.", name=name))
    if not rows:
        raise UserError(
            tr("This chat has no learned skill {name}. Those in folders are the operator's.", name=name)
        )
    return min(rows, key=lambda row: call.audience.own.index(row.scope))
