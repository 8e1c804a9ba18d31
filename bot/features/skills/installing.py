"""Putting a checked copy of a skill in the home's `skills/`."""

import hashlib
import re
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from agent.scanner import findings
from agent.shares.space import DiskUsage, keep_reserve
from bot.features.skills import folders
from bot.features.skills.config import SkillsConfig
from bot.features.skills.format import Header, SkillError
from bot.features.skills.library import Origin
from memory import text_files

MOST_SHOWN = 20  # findings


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
    """They are scanned by `package`."""
    files = map(Path, folders.find(folder, dotted=True))
    return [Found(folders.header_of(file, scanned=False), file, source) for file in files]


def public(text: str) -> str:
    """Without the passwords in its addresses."""
    return re.sub(r"(https?://)[^/@\s]+@", r"\1", text)


def package(found: Found, config: SkillsConfig, accepted: Collection[str] = ()) -> Package:
    """`accepted` are codes from earlier refusals. One holds only for the very files that were refused."""
    name = found.header.name
    if found.header.problem or found.file.is_symlink():
        raise SkillError(f"{name} is refused: {found.header.problem or 'its SKILL.md is a link'}.")
    files = folders.files_of(found.file) | {"SKILL.md": found.file.read_bytes()}
    threats = list(dict.fromkeys(_threats(found.header, files)))
    if threats and (code := _code(files)) not in accepted:
        shown = "; ".join(threats[:MOST_SHOWN]) + "; and more" * (len(threats) > MOST_SHOWN)
        remedy = f"If you have read it and it is harmless, run `mynah skills install` with `--accept {code}`."
        raise SkillError(f"{name} is refused: {shown}. {remedy}")
    source = public(found.source)
    prefixes = tuple(f"{public(prefix).rstrip('/')}/" for prefix in config.trusted)
    trusted = f"{source}/".startswith(prefixes) and "/../" not in source
    origin = Origin(source, "trusted" if trusted else "community", threats[:MOST_SHOWN])
    return Package(name, found.header.description, origin, found.file.parent, files)


def _threats(header: Header, files: dict[str, bytes]) -> Iterator[str]:
    yield from (f"SKILL.md holds {threat}" for threat in findings(header.description))  # YAML has escapes
    for path, data in files.items():
        for text in text_files.readings(data).values():
            plain = text.encode(errors="ignore").decode().removeprefix(text_files.BOM)
            yield from (f"{path} holds {threat}" for threat in findings(plain))


def _code(files: dict[str, bytes]) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(sorted(files.items()))).hexdigest()[:12]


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
