"""Putting a checked copy of a skill in the home's `skills/`."""

import re
import tempfile
from pathlib import Path

import msgspec
from msgspec import Struct

from agent.scanner import scan
from agent.shares.space import DiskUsage, keep_reserve
from bot.features.skills import folders
from bot.features.skills.config import SkillsConfig
from bot.features.skills.format import Header, SkillError
from bot.features.skills.library import Origin
from memory import text_files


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

    def target(self, home: Path) -> Path:
        return home / "skills" / self.name


def discover(folder: Path, source: str) -> list[Found]:
    return [Found(folders.header_of(file), file, source) for file in map(Path, folders.find(folder))]


def public(text: str) -> str:
    """Without the passwords in its addresses."""
    return re.sub(r"(https?://)[^/@\s]+@", r"\1", text)


def package(found: Found, config: SkillsConfig) -> Package:
    name = found.header.name
    if found.header.problem or found.file.is_symlink():
        raise SkillError(f"{name} is refused: {found.header.problem or 'its SKILL.md is a link'}.")
    files = folders.files_of(found.file) | {"SKILL.md": found.file.read_bytes()}
    for path, data in files.items():
        for text in text_files.readings(data).values():
            if threat := scan(text.encode(errors="ignore").decode().removeprefix(text_files.BOM)):
                raise SkillError(f"{name} is refused: {path} holds {threat}.")
    source = public(found.source)
    prefixes = tuple(f"{public(prefix).rstrip('/')}/" for prefix in config.trusted)
    trusted = f"{source}/".startswith(prefixes) and "/../" not in source
    origin = Origin(source, "trusted" if trusted else "community")
    return Package(name, found.header.description, origin, found.file.parent, files)


def place(skill: Package, home: Path) -> Path:
    """The skill appears whole or not at all, in place of any folder of its name."""
    target = skill.target(home)
    keep_reserve(home, DiskUsage(sum(map(len, skill.files.values())), len(skill.files)))
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        draft = Path(scratch, "new")
        folders.write(draft, skill.files | {folders.ORIGIN: msgspec.json.encode(skill.origin)})
        if target.exists():
            target.rename(Path(scratch, "old"))
        return draft.rename(target)
