"""All the skills that an audience can use: those in folders, and its own learned ones, which come first."""

import asyncio
import os
import shutil
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from bot.features.skills import folders
from bot.features.skills.config import SkillsConfig
from bot.features.skills.format import Header, SkillError, slug
from memory import provenance
from memory.knowledge import skill_folders, skills
from memory.knowledge.skill_folders import Folder
from memory.knowledge.skills import Content, Learned
from memory.scopes import SHARED, Audience
from memory.search import Searcher
from memory.store import Store

Trust = Literal["builtin", "trusted", "community", "learned", "shared"]
RESCAN_SECONDS = 10  # chats that begin together share one look at the folders


class Origin(Struct):
    source: str = ""
    trust: Literal["trusted", "community"] = "trusted"  # the default is for a folder that the operator made
    overruled: list[str] = []  # what the scanner found, and the operator accepted


class Skill(Header, kw_only=True):
    trust: Trust
    file: str = ""  # its SKILL.md, if it lives in a folder
    scanned: bool = True  # unless the operator has overruled the scanner
    learned: Learned | None = None
    unavailable: str = ""  # why it is not offered, although it is sound

    @property
    def usable(self) -> bool:
        return not (self.problem or self.unavailable)

    @property
    def sources(self) -> list[provenance.Source]:
        return provenance.rows("skills", [self.learned] if self.learned else [])

    @property
    def protected(self) -> bool:
        """Whether a change needs a person's approval."""
        return self.learned is None or self.learned.by_person


def from_row(row: Learned) -> Skill:
    trust: Trust = "shared" if row.scope == SHARED else "learned"
    return Skill(name=row.name, description=row.description, trust=trust, learned=row)


@dataclass(eq=False)
class Library:
    store: Store
    searcher: Searcher
    home: Path
    config: SkillsConfig
    tools: Collection[str] = ()  # a live view of the names that skills may require

    def __post_init__(self) -> None:
        more = [self.home / Path(folder).expanduser() for folder in self.config.folders]
        self.roots = [self.home / "skills", *more, folders.BUILT_IN]
        self.in_folders: dict[int, Skill] = {}  # by id in the search index; broken ones too
        self.by_name: dict[str, Skill] = {}  # the usable ones among them
        self.owners: set[int] = set()  # scopes with learned skills; others' turns need not ask the store
        self.scanned: float | None = None
        self._scanning = asyncio.Lock()

    async def refresh(self, max_age: float = 0) -> None:
        """Look at the folders again, unless that was done in the last `max_age` seconds."""
        async with self._scanning:
            if self.scanned is not None and time.monotonic() - self.scanned < max_age:
                return
            known = await self.store.read(skill_folders.known)
            found = await asyncio.to_thread(self._scan, known)
            changed = [folder for path, folder in found.items() if folder is not known.get(path)]
            if changed or found.keys() != known.keys():
                await self.store.write(skill_folders.update, known.keys() - found.keys(), changed)
                known = await self.store.read(skill_folders.known)
            in_order = [known[path] for path in found if path in known]
            self.in_folders = await asyncio.to_thread(self._judge, in_order, set(self.tools))
            self.by_name = {skill.name: skill for skill in self.in_folders.values() if skill.usable}
            self.owners |= await self.store.read(skills.owners)
            self.scanned = time.monotonic()

    async def visible(self, audience: Audience, names: Sequence[str] | None = None) -> dict[str, Skill]:
        """The usable skills by name: all, or only those named."""
        wanted = self.by_name if names is None else names
        found = {name: self.by_name[name] for name in wanted if name in self.by_name}
        if not self.owners.isdisjoint(audience.scopes):
            rows = await self.store.read(skills.listing, audience.scopes, names)
            rows.sort(key=lambda row: -audience.scopes.index(row.scope))  # one's own hides a shared one
            found |= {row.name: from_row(row) for row in rows}
        return found

    async def everything(self) -> list[Skill]:
        """For the operator's own tools: broken and unavailable skills too, and every scope's learned ones."""
        await self.refresh()
        return [*self.in_folders.values(), *map(from_row, await self.store.read(skills.listing, None))]

    async def get(self, audience: Audience, name: str) -> Skill | None:
        name = slug(name)
        await self.refresh(float("inf") if name in self.by_name else RESCAN_SECONDS)
        return (await self.visible(audience, [name])).get(name)

    async def related(
        self, audience: Audience, query: str, limit: int = 5, *, least: float = 0, timeout: float = 2
    ) -> list[tuple[Skill, float]]:
        """The skills that the model may use and that bear on `query`, best first."""
        with_folders = Audience(skill_folders.SCOPE, linked=audience.scopes)
        hits = await self.searcher.related("skill", with_folders, query, limit + 10, timeout=timeout)
        hits = [(key, score) for key, score in hits if score >= least]
        names = {key: self.in_folders[key].name for key, _ in hits if key in self.in_folders}
        if learned := [key for key, _ in hits if key > 0]:
            names |= await self.store.read(skills.names_of, audience.scopes, learned)
        scores = {names[key]: score for key, score in reversed(hits) if key in names}
        found = await self.visible(audience, list(scores)) if scores else {}
        offered = [(skill, scores[name]) for name, skill in found.items() if skill.for_model]
        return sorted(offered, key=lambda pair: -pair[1])[:limit]

    async def content(self, skill: Skill) -> Content:
        """Its text as it is now. The files of a skill in a folder are not part of it: see `files`."""
        if skill.learned:
            if stored := await self.store.read(skills.content, skill.learned.id, skill.learned.number):
                return stored
            raise SkillError(f"The skill {skill.name} was deleted.")
        try:
            header, body = await asyncio.to_thread(folders.read, Path(skill.file), scanned=skill.scanned)
        except SkillError as error:
            raise SkillError(f"The skill {skill.name} is broken: {error}.") from None
        return Content(header.description, body)

    async def files(self, skill: Skill, content: Content) -> dict[str, bytes]:
        """A changed copy of a skill in a folder still has that folder's files, under its own."""
        original = self.by_name.get(skill.name)
        found = await asyncio.to_thread(folders.files_of, Path(original.file)) if original else {}
        return found | {path: text.encode() for path, text in content.files.items()}

    def _scan(self, known: dict[str, Folder]) -> dict[str, Folder]:
        """Every skill's folder, in the order of precedence. Only new and changed ones are read."""
        found = {}
        release = os.stat(__file__).st_mtime_ns  # another release may read the same file differently
        for path in (path for root in self.roots for path in folders.find(root)):
            try:
                status = os.stat(path)
                stamp = f"{status.st_ctime_ns} {status.st_size} {release}"
            except OSError:  # a dangling link; reading it gives the reason
                stamp = ""
            if path in known and known[path].stamp == stamp:
                found[path] = known[path]
            else:
                trust, scanned = _standing(path)
                header = msgspec.to_builtins(folders.header_of(Path(path), scanned=scanned))
                found[path] = Folder(path, stamp, header | {"trust": trust, "scanned": scanned})
        return found

    def _judge(self, found: list[Folder], tools: set[str]) -> dict[int, Skill]:
        has_program = cache(shutil.which)
        # Hermes's tool sets are named by a word of their tools' names: web, file, browser, terminal.
        tools |= {word for name in tools for word in name.split("_")}
        judged = {}
        taken = set()
        for folder in found:
            skill = msgspec.convert(folder.header | {"file": folder.path}, Skill)
            if skill.name in self.config.disabled:
                skill.unavailable = "it is disabled under [skills]"
            elif skill.name in taken:
                skill.unavailable = "another skill of this name comes first"
            elif skill.name not in self.config.enabled:
                skill.unavailable = folders.unmet(skill, tools, has_program)
            if skill.usable:
                taken.add(skill.name)
            judged[folder.key] = skill
        return judged


def _standing(path: str) -> tuple[Trust, bool]:
    """Its trust level, and whether it is scanned."""
    if Path(path).is_relative_to(folders.BUILT_IN):
        return "builtin", True
    record = Path(path).with_name(folders.ORIGIN)
    if not record.exists():
        return "trusted", True
    with suppress(OSError, msgspec.DecodeError):
        origin = msgspec.json.decode(record.read_bytes(), type=Origin)
        return origin.trust, not origin.overruled
    return "community", True
