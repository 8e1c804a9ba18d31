"""How skills reach the model: names in the prompt, hints beside a message, and whole ones when loaded."""

import asyncio
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from agent import workspace
from agent.agent import Notes
from agent.context import TurnContext
from agent.scanner import scan
from bot.features.connections.service import note_on_keys
from bot.features.skills.format import MAX_FILE_BYTES, SkillError
from bot.features.skills.library import RESCAN_SECONDS, Library, Skill
from memory import text_files
from memory.knowledge import skills
from memory.knowledge.skills import Task
from memory.scopes import Audience
from memory.search import RELEVANT

MAX_LISTED = 15
MAX_LINE = 250  # of a description
HINTS = 3
FILES_NAMED = 40
RECALLED = 2  # skills that a worker starts with


def lines(offered: Iterable[Skill]) -> str:
    return "\n".join(f"- {skill.name}: {skill.description[:MAX_LINE]}" for skill in offered)


def notes(heading: str, offered: Sequence[Skill]) -> Notes:
    return Notes(f"{heading}\n{lines(offered)}", [source for skill in offered for source in skill.sources])


async def index(library: Library, audience: Audience) -> str:
    """The prompt's section."""
    await library.refresh(RESCAN_SECONDS)
    offered = [skill for skill in (await library.visible(audience)).values() if skill.for_model]
    opening = "# Skills\nIf one fits, load it with skill_view first."
    if len(offered) > MAX_LISTED:
        return f"{opening}\nLikely ones are named with each message; skill_view also searches by keywords."
    return f"{opening}\n{lines(offered)}"


async def hints(library: Library, audience: Audience, text: str) -> list[Skill]:
    """Skills that bear on a message and that the prompt may not list: it can predate a learned one."""
    if library.scanned is None:
        await library.refresh(RESCAN_SECONDS)
    if len(library.by_name) <= MAX_LISTED and library.owners.isdisjoint(audience.scopes):
        return []
    found = await library.related(audience, text, HINTS, least=RELEVANT, timeout=0)
    return [skill for skill, _ in found]


async def section(library: Library, context: TurnContext) -> str:
    return await index(library, context.audience) if _can_load(library, context) else ""


async def own_section(library: Library, context: TurnContext) -> str:
    """The skills that an agent's or a worker's file names."""
    named = [await library.get(context.audience, name) for name in context.skills]
    return (await loaded(library, context, filter(None, named))).text


async def recall(library: Library, context: TurnContext, text: str) -> Notes | None:
    if context.delegated and context.agent:  # it has one task, so it gets whole skills rather than hints
        await library.refresh(RESCAN_SECONDS)
        near = await library.related(context.audience, text[:2000], RECALLED, least=RELEVANT)
        fitting = [skill for skill, _ in near if skill.name not in context.skills]
        return await loaded(library, context, fitting)
    found = _can_load(library, context) and await hints(library, context.audience, text)
    return notes("Skills that may fit:", found) if found else None


def _can_load(library: Library, context: TurnContext) -> bool:
    return context.has_tools and context.allows("skill_view") and "skill_view" in library.tools


async def load(library: Library, context: TurnContext, skill: Skill, file: str = "") -> str:
    """The instructions, or one file. The files are put in the workspace, where the sandbox can run them."""
    content = await library.content(skill)
    files = await library.files(skill, content)
    folder = f".skills/{skill.name}"
    if file:
        path = file.removeprefix(f"{folder}/").removeprefix("./")
        return await asyncio.to_thread(text_of, path, files, skill.scanned)
    body = content.body.replace("${HERMES_SESSION_ID}", str(context.session))
    body = body.replace("${HERMES_SKILL_DIR}", folder).replace("{baseDir}", folder)
    if files and context.person.is_at_least("member"):
        await asyncio.to_thread(_copy, files, context.workspace, folder)
        body += f"\n\nIts files are in {folder}/ in the workspace: {', '.join(list(files)[:FILES_NAMED])}"
    if skill.variables:
        body += f"\n\n{note_on_keys(context, skill.variables, body)}"
    if row := skill.learned:
        await context.store.write(skills.record_task, row.id, row.number, "used", task_of(context))
    return f"Skill {skill.name} ({skill.trust}):\n\n{body}"


async def loaded(library: Library, context: TurnContext, chosen: Iterable[Skill]) -> Notes:
    """Whole skills, for an agent that is to start with them."""
    texts = []
    sources = []
    for skill in chosen:
        with suppress(SkillError):  # it broke or was deleted just now
            texts.append(await load(library, context, skill))
            sources += skill.sources
    return Notes("\n\n".join(texts), sources)


def task_of(context: TurnContext) -> Task:
    return Task(context.audience.scope, context.turn.author, context.session, context.turn.id)


def text_of(path: str, files: dict[str, bytes], scanned: bool = True) -> str:
    if path not in files:
        raise SkillError(f"It has no file {path}. It has: {', '.join(list(files)[:FILES_NAMED]) or 'none'}.")
    try:
        text = text_files.decode(files[path])
    except UnicodeError:
        raise SkillError(f"{path} is not text. Load the skill and use the copy in the workspace.") from None
    if scanned and (threat := scan(text)):
        raise SkillError(f"{path} holds {threat}.")
    return text


def _copy(files: dict[str, bytes], top: Path, folder: str) -> None:
    for path, data in files.items():
        target = f"{folder}/{path}"
        with suppress(workspace.WorkspaceError):
            if workspace.read_bytes(top, target, MAX_FILE_BYTES) == data:
                continue
        workspace.write_bytes(top, target, data)
        if data.startswith(b"#!"):
            with workspace.open_file(top, target) as script:
                os.fchmod(script.fileno(), 0o755)
