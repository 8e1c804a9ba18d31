"""`skill_view` and `skill_manage`."""

import asyncio
import re
from typing import Literal

from msgspec.structs import replace

from agent.context import TurnContext
from agent.tools.base import Result, Tool, ToolError, tool
from bot.access import Principal
from bot.features.skills import offering, service
from bot.features.skills.editing import difference, fenced, home_scope, twin_of
from bot.features.skills.format import SkillError, check, parse, slug
from bot.features.skills.library import Library, Skill
from bot.gateway.chat import actor_of
from i18n import english, tr
from i18n.answers import bare, yes_or_no
from memory.chats.questions import Question
from memory.knowledge import skills
from memory.knowledge.skills import Content

Action = Literal["create", "edit", "patch", "delete"]
MAX_SHOWN = 12_000
APPLY, KEEP = english("Apply the change"), english("Keep it as it is")


def skill_tools(library: Library) -> list[Tool]:
    @tool("read", role="guest")
    async def skill_view(context: TurnContext, name: str, file: str = "") -> Result:
        """Load a skill, or one of its files."""
        skill = await library.get(context.audience, name)
        if skill and skill.for_model:
            return Result(await offering.load(library, context, skill, file), skill.sources, whole=not file)
        if found := await library.related(context.audience, name.replace("-", " "), 8):
            nearest = offering.notes("No skill has that name. The nearest:", [skill for skill, _ in found])
            return Result(nearest.text, nearest.sources)
        raise ToolError("No skill has that name or those words.")

    @tool("write", rare=True, delegable=False)
    async def skill_manage(
        context: TurnContext,
        action: Action,
        name: str,
        description: str = "",
        text: str = "",
        old: str = "",
        file: str = "",
    ) -> str:
        """Save or change a skill: reusable steps for a kind of task. `description` says in one line when to
        use it. create and edit take the whole Markdown `text`; patch replaces `old` with `text`. With `file`,
        such as scripts/run.py, the action is on that file. Improve an existing skill rather than add a twin.
        """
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
            text = _patched(offering.text_of(file, files) if file else before.body, old, text)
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
            await _consent(
                context, actor, skill, f"{tr('Change the skill {name}?', name=name)}\n{fenced(change)}"
            )
        scope = home_scope(skill, context.audience)
        source: skills.Source = "person" if skill and skill.protected else "agent"
        number = await context.step(service.edit, actor, scope, name, new, source, offering.task_of(context))
        library.owners.add(scope)
        return f"Saved {name}, version {number}."

    return [skill_view, skill_manage]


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
        await _consent(context, actor, skill, tr("Delete the skill {name} and its history?", name=skill.name))
    await context.step(service.delete, actor, skill.learned)
    return f"Deleted {skill.name}."


async def _consent(context: TurnContext, actor: Principal, skill: Skill, question: str) -> None:
    """Asked directly, so that no approval mode or standing grant can answer for the person."""
    if skill.learned:
        service.require_right(actor, home_scope(skill, actor.audience), skill.learned)
    if context.spender.job:
        raise SkillError(f"A person wrote {skill.name}, so a scheduled run cannot change it.")
    if len(question) > MAX_SHOWN:
        raise SkillError("A person must read and approve this change. Make it as smaller patches.")
    answer = await context.chat.ask(Question(key=context.call, text=question, options=[APPLY, KEEP]))
    if answer != APPLY and bare(answer or "") != "apply" and not yes_or_no(answer or ""):
        raise SkillError(f"A person wrote {skill.name}, and the change was not approved. It stays as it is.")
