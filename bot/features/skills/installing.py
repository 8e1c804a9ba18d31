"""Searching the hubs, and putting a checked copy of a skill in the home's `skills/`."""

import asyncio
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from agent.scanner import scan
from agent.shares.space import DiskUsage, keep_reserve
from agent.web.config import WebConfig
from bot.features.skills import folders, sources
from bot.features.skills.config import SkillsConfig
from bot.features.skills.format import Header, SkillError, slug
from bot.features.skills.library import Origin
from memory.search import words


class Found(Struct, frozen=True):
    header: Header
    file: Path
    source: str


class Package(Struct, frozen=True):
    """A skill that passed its checks."""

    name: str
    description: str
    origin: Origin
    folder: Path  # where it was read from
    files: dict[str, bytes]  # SKILL.md too


def discover(folder: Path, source: str) -> list[Found]:
    return [Found(folders.header_of(file), file, source) for file in map(Path, folders.find(folder))]


async def in_hubs(home: Path, config: SkillsConfig, warn: Callable[[str], object]) -> list[Found]:
    """A hub that cannot be fetched is reported, and the others are still read."""
    if not config.hubs:
        raise SkillError("No hubs are configured. Add git addresses to hubs under [skills] in config.toml.")
    hubs = list(dict.fromkeys(config.hubs))
    copies = await asyncio.gather(*(sources.hub_copy(hub, home) for hub in hubs), return_exceptions=True)
    found = []
    for hub, copy in zip(hubs, copies, strict=True):
        if isinstance(copy, Path):
            found += discover(copy, hub)
        elif isinstance(copy, SkillError) and any(isinstance(other, Path) for other in copies):
            warn(str(copy))
        else:
            raise copy
    return found


async def offered_by(
    source: str,
    scratch: Path,
    home: Path,
    config: SkillsConfig,
    web: WebConfig,
    warn: Callable[[str], object],
) -> list[Found]:
    """The skills at an address or a path, or else the one of this name in the first hub that has it."""
    if folder := await sources.obtain(source, scratch, web):
        found = discover(folder, source)
    elif config.hubs and source == slug(source):
        found = [skill for skill in await in_hubs(home, config, warn) if skill.header.name == source][:1]
    else:
        found = []
    if not found:
        lack = "holds no SKILL.md" if folder else "is not a file, a folder, an address or a skill in a hub"
        raise SkillError(f"{sources.public(source)} {lack}.")
    return found


def matching(found: Sequence[Found], query: str) -> list[Found]:
    """Best first; a word in the name counts double."""
    asked = set(words.telling(words.terms(query)))

    def score(skill: Found) -> int:
        in_name = asked.intersection(words.terms(skill.header.name.replace("-", " ")))
        in_description = asked.intersection(words.terms(skill.header.description))
        return len(in_name) + len(in_name | in_description)

    scored = [(score(skill), skill) for skill in found if not skill.header.problem]
    return [skill for points, skill in sorted(scored, key=lambda pair: -pair[0]) if points or not query]


def package(found: Found, config: SkillsConfig) -> Package:
    name = found.header.name
    if found.header.problem or found.file.is_symlink():
        raise SkillError(f"{name} is refused: {found.header.problem or 'its SKILL.md is a link'}.")
    files = folders.files_of(found.file) | {"SKILL.md": found.file.read_bytes()}
    for path, data in files.items():
        if b"\0" not in data and (threat := scan(data.decode(errors="ignore"))):
            raise SkillError(f"{name} is refused: {path} holds {threat}.")
    source = sources.public(found.source)
    prefixes = tuple(f"{sources.public(prefix).rstrip('/')}/" for prefix in config.trusted)
    trusted = f"{source}/".startswith(prefixes) and "/../" not in source
    origin = Origin(source, "trusted" if trusted else "community")
    return Package(name, found.header.description, origin, found.file.parent, files)


def place(skill: Package, home: Path) -> Path:
    """The skill appears whole or not at all, in place of any folder of its name."""
    target = home / "skills" / skill.name
    keep_reserve(home, DiskUsage(sum(map(len, skill.files.values())), len(skill.files)))
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        draft = Path(scratch, "new")
        for path, data in (skill.files | {folders.ORIGIN: msgspec.json.encode(skill.origin)}).items():
            (draft / path).parent.mkdir(parents=True, exist_ok=True)
            (draft / path).write_bytes(data)
        if target.exists():
            target.rename(Path(scratch, "old"))
        return draft.rename(target)
