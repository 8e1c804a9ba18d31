"""Where a change to a skill goes, whether a new one is a twin, and how a change is shown for approval."""

import difflib
import re

from bot.features.skills.library import Library, Skill
from memory.knowledge import skills
from memory.knowledge.skills import Content
from memory.scopes import Audience

TWIN = 0.75  # a new skill whose name and description score this against another is the same one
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


def fenced(text: str, language: str = "diff") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def in_full(content: Content) -> str:
    files = (f"{path}:\n{text}" for path, text in content.files.items())
    return fenced("\n\n".join([content.description, content.body, *files]), "")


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
