"""SKILL.md as agentskills.io defines it, with Hermes's and OpenClaw's variations, and as people type it."""

import re
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct

from agent.scanner import scan
from agent.tools.base import ToolError
from memory.knowledge.skills import Content

MAX_CHARACTERS = 100_000
MAX_DESCRIPTION = 1024
MAX_FILE_BYTES = 1 << 20
MAX_FILES = 500
MAX_TOTAL_BYTES = 20 << 20
MAX_HEADER = 20_000

_FIELD = re.compile(r"([\w-]+)[ \t]*:[ \t]*(.*)")
_PLAIN_FIELD = re.compile(r"(?:name|description|license): +\w.*")
_SYSTEMS = {"macos": "darwin", "windows": "win32"}


class SkillError(ToolError):
    """The text says what is wrong with a skill, for a person or for the model."""


class Header(Struct, omit_defaults=True):
    name: str
    description: str = ""
    problem: str = ""  # why it cannot be loaded
    warning: str = ""
    for_model: bool = True
    for_people: bool = True  # `/name` invokes it
    systems: list[str] = []
    programs: list[str] = []
    any_program: list[str] = []
    variables: list[str] = []
    settings: list[str] = []  # of OpenClaw, which Mynah does not have
    tools: list[str] = []
    unless_tools: list[str] = []  # it is offered only while these are missing


def slug(name: str) -> str:
    return re.sub(r"[\W_]+", "-", name.lower()).strip("-")[:64].rstrip("-")


def parse(text: str, folder_name: str) -> tuple[Header, str]:
    """The header and the body."""
    fields, body = split(text)
    return _header(fields, folder_name), body


def split(text: str) -> tuple[dict[str, Any], str]:
    """The header's fields, with all values as text, and the body."""
    if len(text) > MAX_CHARACTERS:
        raise SkillError(f"it has more than {MAX_CHARACTERS:,} characters")
    opening, *lines = re.split(r"\r\n?|\n", text.lstrip("\ufeff \t\r\n"))
    if opening.rstrip() != "---":
        raise SkillError("it does not begin with a line of ---")
    end = next((i for i, line in enumerate(lines) if line.rstrip() in ("---", "...")), None)
    if end is None:
        raise SkillError("no line of --- closes its header")
    if sum(map(len, lines[:end])) > MAX_HEADER:
        raise SkillError(f"its header has more than {MAX_HEADER:,} characters")
    return _fields(lines[:end]), "\n".join(lines[end + 1 :]).strip()


def check(name: str, content: Content) -> None:
    """Refuse a skill that may not be stored."""
    if not name or name != slug(name):
        raise SkillError("A name has up to 64 lowercase letters, digits and hyphens, such as weekly-report.")
    if not 0 < len(content.description) <= MAX_DESCRIPTION or "\n" in content.description:
        raise SkillError(f"A description is one line of 1 to {MAX_DESCRIPTION:,} characters.")
    if not 0 < len(content.body.strip()) <= MAX_CHARACTERS:
        raise SkillError(f"The instructions need 1 to {MAX_CHARACTERS:,} characters.")
    check_sizes({path: len(text.encode()) for path, text in content.files.items()})
    for path in content.files:
        if not is_inside(path) or path.lower() == "skill.md":
            raise SkillError(f"{path!r} is not a path for a skill's file, such as scripts/run.py.")
        if any(str(parent) in content.files for parent in PurePosixPath(path).parents):
            raise SkillError(f"{path} would lie inside another file.")
    texts = {"The skill": f"{name}\n{content.description}\n\n{content.body}"} | content.files
    for what, text in texts.items():
        if threat := scan(text):
            raise SkillError(f"{what} holds {threat}.")


def check_sizes(sizes: dict[str, int]) -> None:
    for path, size in sizes.items():
        if size > MAX_FILE_BYTES:
            raise SkillError(f"{path} is larger than 1 MiB.")
    if len(sizes) > MAX_FILES or sum(sizes.values()) > MAX_TOTAL_BYTES:
        raise SkillError(f"A skill may have {MAX_FILES} files, of {MAX_TOTAL_BYTES >> 20} MiB together.")


def is_inside(path: str) -> bool:
    parts = path.split("/")
    return path.isprintable() and all(part not in ("", ".", "..") and len(part) < 200 for part in parts)


def _fields(lines: list[str]) -> dict[str, Any]:
    if all(_PLAIN_FIELD.fullmatch(line) for line in lines):  # the usual case, which needs no YAML import
        return _as_lines(lines)
    if (fields := _as_yaml(lines)) is not None:
        return fields
    # Read field by field, so that one that is not valid YAML, often for a colon, spoils no other.
    blocks: list[list[str]] = [[]]
    for line in lines:
        if _FIELD.match(line):
            blocks.append([])
        blocks[-1].append(line)
    fields = {}
    for block in blocks:
        fields |= _as_yaml(block) or _as_lines(block)
    return fields


def _as_yaml(lines: list[str]) -> dict[str, Any] | None:
    import yaml

    text = "\n".join(lines).expandtabs(2).replace("\xa0", " ")
    if text.count("[") + text.count("{") > 1000 or re.search(r"\\(u|U0000)[dD][89a-fA-F]", text):
        return None  # it would take seconds to read, or give half a surrogate pair, which cannot be stored
    with suppress(yaml.YAMLError, RecursionError, ValueError, OverflowError):
        # The base loader leaves every value as text, so that a skill named 2048 or "no" keeps its name.
        fields = yaml.load(text, yaml.BaseLoader)
        if isinstance(fields, dict):
            return {str(key).lower(): value for key, value in fields.items()}
    return None


def _as_lines(lines: list[str]) -> dict[str, Any]:
    fields = {}
    key = ""
    for line in lines:
        if found := _FIELD.match(line):
            key = found[1].lower()
            fields[key] = found[2].strip()
        elif key:
            fields[key] += f" {line.strip()}"
    return fields


def _header(fields: dict[str, Any], folder_name: str) -> Header:
    description = " ".join(" ".join(_texts(fields.get("description"))).split())
    if not description:
        raise SkillError("its header has no description")
    given = "".join(_texts(fields.get("name"))).partition(" #")[0].strip()
    name = slug(given) or slug(folder_name)
    if not name:
        raise SkillError("its header has no name")
    metadata = _table(fields, "metadata")
    hermes = _table(metadata, "hermes")
    claw = _table(metadata, "openclaw") or _table(metadata, "clawdbot") or _table(metadata, "nanobot")
    always = _flag(claw.get("always"), False)
    requires = {} if always else _table(claw, "requires")
    systems = [system.lower() for system in _names(fields.get("platforms"), claw.get("os"))]
    return Header(
        name=name,
        description=description[:MAX_DESCRIPTION],
        warning="" if name == given else f"its name is not lowercase words with hyphens, so it is {name}",
        for_model=not _flag(fields.get("disable-model-invocation"), False),
        for_people=_flag(fields.get("user-invocable"), True),
        systems=[_SYSTEMS.get(system, system) for system in systems],
        programs=_names(requires.get("bins")),
        any_program=_names(requires.get("anyBins")),
        variables=_names(requires.get("env"), fields.get("required_environment_variables")),
        settings=_names(requires.get("config")),
        tools=_names(hermes.get("requires_tools"), hermes.get("requires_toolsets")),
        unless_tools=_names(hermes.get("fallback_for_tools"), hermes.get("fallback_for_toolsets")),
    )


def _table(fields: dict[str, Any], key: str) -> dict[str, Any]:
    value = fields.get(key)
    if isinstance(value, str):  # the standard allows only text here, so some authors quote their JSON
        return _as_yaml([value]) or {}
    return value if isinstance(value, dict) else {}


def _texts(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    named = (item.get("name") if isinstance(item, dict) else item for item in items[:100])
    return [item for item in named if isinstance(item, str)]


def _names(*values: object) -> list[str]:
    return [name for value in values for text in _texts(value) for name in text.replace(",", " ").split()]


def _flag(value: object, default: bool) -> bool:
    return value.lower() in ("true", "yes", "on", "1") if isinstance(value, str) and value else default
