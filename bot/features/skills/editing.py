"""How the model changes a skill with `skill_manage`, and how a change is shown for approval."""

import asyncio
import difflib
import re
from typing import Literal

from msgspec.structs import replace

from agent.context import TurnContext
from bot.access import Principal
from bot.features.skills import service
from bot.features.skills.format import SkillError, check, parse, slug
from bot.features.skills.library import Library, Skill
from bot.features.skills.offering import task_of
from bot.gateway.chat import actor_of
from memory import inbox
from memory.chats.questions import Question
from memory.knowledge import skills
from memory.knowledge.skills import Content
from memory.scopes import Audience

Action = Literal["create", "edit", "patch", "delete"]
TWIN = 0.75  # a new skill whose name and description score this against another is the same one
MAX_SHOWN = 12_000
APPLY, KEEP = "Apply the change", "Keep it as it is"
_SEQUEL = re.compile(r"^(?:new|better|improved)-|(?:-(?:v\d+|\d|new|copy|updated|improved|final))+$")


def difference(old: Content, new: Content) -> str:
    def parts(content: Content) -> dict[str, str]:
        return content.files | {"SKILL.md": f"{content.description}\n\n{content.body}"}

    before, after = parts(old), parts(new)
    lines: list[str] = []
    for path in before | after:
        old_lines = before.get(path, "").splitlines()
        new_lines = after.get(path, "").splitlines()
        lines += difflib.unified_diff(old_lines, new_lines, path, path, n=1, lineterm="")
    return "\n".join(lines)


def fenced(diff: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", diff))])
    return f"{fence}diff\n{diff}\n{fence}"


def home_scope(skill: Skill | None, audience: Audience) -> int:
    """Where a change is stored. One to a shared skill, or to one in a folder, is a copy that hides it."""
    if skill and skill.learned and skill.learned.scope in audience.own:
        return skill.learned.scope
    return audience.scope


async def twin_of(library: Library, audience: Audience, name: str, description: str) -> Skill | None:
    if original := await library.get(audience, _SEQUEL.sub("", name)):
        return original
    found = await library.related(audience, skills.search_text(name, description), 1)
    return next((skill for skill, score in found if score >= TWIN), None)


async def manage(
    library: Library,
    context: TurnContext,
    action: Action,
    name: str,
    description: str,
    text: str,
    old: str,
    file: str,
) -> str:
    name = slug(name)
    file = "" if file.lower() == "skill.md" else file
    actor = await actor_of(context)
    skill = await library.get(context.audience, name)
    if not skill and (action != "create" or file):
        raise SkillError(f"There is no skill {name}. Create it first, with a description and text.")
    if skill and action == "create" and not file and not skill.protected:
        raise SkillError(f"{name} exists. Read it with skill_view, then patch or edit it.")
    if skill and action == "delete" and not file:
        return await _delete(context, actor, skill)
    before = await library.content(skill) if skill else Content("", "")
    if action == "patch":
        files = await library.files(skill, before) if skill and file else {}
        text = _patched(files.get(file, b"").decode(errors="replace") if file else before.body, old, text)
    new = _changed(before, action, description, text, file)
    await asyncio.to_thread(check, name, new)
    if new == before:
        raise SkillError("That changes nothing.")
    if not skill and (twin := await twin_of(library, context.audience, name, new.description)):
        raise SkillError(
            f"Not saved: {twin.name} already covers this. Read it, then patch or edit it instead."
        )
    if skill and skill.protected:
        change = await asyncio.to_thread(difference, before, new)
        await _consent(context, actor, skill, f"Change the skill {name}?\n{fenced(change)}")
    scope = home_scope(skill, context.audience)
    source: skills.Source = "person" if skill and skill.protected else "agent"
    number = await context.store.write(
        inbox.step, context.turn, service.edit, actor, scope, name, new, source, task_of(context)
    )
    library.owners.add(scope)
    return f"Saved {name}, version {number}."


def _patched(text: str, old: str, new: str) -> str:
    if not old or text.count(old) != 1:
        raise SkillError(f"`old` must occur exactly once, and occurs {text.count(old) if old else 0} times.")
    return text.replace(old, new)


def _changed(before: Content, action: Action, description: str, text: str, file: str) -> Content:
    if file and action == "delete":
        if file not in before.files:
            raise SkillError(f"The skill has no saved file {file}.")
        return replace(before, files={path: kept for path, kept in before.files.items() if path != file})
    if file:
        return replace(before, files=before.files | {file: text})
    if re.match(r"\s*---\s*\n(?:name|description):", text):  # models often write a whole SKILL.md
        header, text = parse(text, "skill")
        description = description or header.description
    body = text if text or action == "patch" else before.body
    return Content(" ".join(description.split()) or before.description, body, before.files)


async def _delete(context: TurnContext, actor: Principal, skill: Skill) -> str:
    if not skill.learned or skill.learned.scope not in context.audience.own:
        raise SkillError(f"{skill.name} is not this chat's own skill. Only the operator can remove it.")
    if skill.protected:
        await _consent(context, actor, skill, f"Delete the skill {skill.name} and its history?")
    await context.store.write(inbox.step, context.turn, service.delete, actor, skill.learned)
    return f"Deleted {skill.name}."


async def _consent(context: TurnContext, actor: Principal, skill: Skill, question: str) -> None:
    """Asked directly, so that no approval mode or standing grant can answer for the person."""
    if skill.learned:
        service.require_right(actor, home_scope(skill, actor.audience), skill.learned)
    if len(question) > MAX_SHOWN:
        raise SkillError("A person must read and approve this change. Make it as smaller patches.")
    answer = await context.chat.ask(Question(key=context.call, text=question, options=[APPLY, KEEP]))
    if (answer or "").lower().rstrip(".!") not in (APPLY.lower(), "apply", "yes"):
        raise SkillError(f"A person wrote {skill.name}, and the change was not approved. It stays as it is.")
