"""Finds skills to install: in the hubs, a folder, an archive or a git repository."""

import asyncio
import hashlib
import io
import os
import re
import shutil
import tarfile
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from lzma import LZMAError
from pathlib import Path
from subprocess import PIPE
from typing import IO

from agent.web.config import WebConfig
from bot.features.skills.config import SkillsConfig
from bot.features.skills.format import SkillError, is_inside, slug
from bot.features.skills.installing import Found, discover, public
from memory.search import words
from proxies.settings import variables_for

Warn = Callable[[str], object]
MAX_MEMBERS = 10_000
MAX_UNPACKED_BYTES = 200 << 20
GIT_SECONDS = 180
HUB_SECONDS = 3600  # how long a hub's copy is used before it is fetched again
_ARCHIVE = re.compile(r"\.(?:zip|skill|tar|tgz|tar\.(?:gz|bz2|xz))(?:\?.*)?$", re.IGNORECASE)
_REMOTE = re.compile(r"(?:https?|ssh|git|file)://|\w[\w.-]*@[\w.-]+:")
_TREE = re.compile(r"(https://[^/]+/.+?)(?:/-)?/tree/([^/]+)/?(.*)")  # a folder's page on GitHub or GitLab


async def in_hubs(home: Path, config: SkillsConfig, warn: Warn) -> list[Found]:
    """A hub that cannot be fetched is reported, and the others are still read."""
    if not config.hubs:
        raise SkillError("No hubs are configured. Add git addresses to hubs under [skills] in config.toml.")
    hubs = list(dict.fromkeys(config.hubs))
    copies = await asyncio.gather(*(hub_copy(hub, home) for hub in hubs), return_exceptions=True)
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
    source: str, scratch: Path, home: Path, config: SkillsConfig, web: WebConfig, warn: Warn
) -> list[Found]:
    """The skills at an address or a path, or else the one of this name in the first hub that has it."""
    if folder := await obtain(source, scratch, web):
        found = discover(folder, source)
    elif config.hubs and source == slug(source):
        found = [skill for skill in await in_hubs(home, config, warn) if skill.header.name == source][:1]
    else:
        found = []
    if not found:
        lack = "holds no SKILL.md" if folder else "is not a file, a folder, an address or a skill in a hub"
        raise SkillError(f"{public(source)} {lack}.")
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


async def obtain(source: str, scratch: Path, web: WebConfig) -> Path | None:
    """The folder that holds the source's skills, or `None` if `source` is neither an address nor a path."""
    # A skill at the top, with no name in its header, is named after this folder.
    target = scratch / (slug(Path(_ARCHIVE.sub("", source).removesuffix(".git")).name) or "skill")
    if source.startswith(("http://", "https://")) and _ARCHIVE.search(source):
        from agent.web.fetch import WebError, fetch

        try:
            unpack(io.BytesIO((await fetch(source, web)).body), target)
        except WebError as error:
            raise SkillError(str(error)) from None
        return target
    if _REMOTE.match(source):
        return await clone(source, target)
    path = Path(source).expanduser().absolute()
    if path.name.lower() == "skill.md" and path.is_file():
        return path.parent
    if path.is_file():
        with path.open("rb") as file:
            unpack(file, target)
        return target
    return path if path.is_dir() else None


async def clone(source: str, target: Path) -> Path:
    tree = _TREE.fullmatch(source)
    url, branch, folder = tree.groups() if tree else (source, "", "")
    if not shutil.which("git"):
        raise SkillError("git is not installed.")
    # Links are checked out as plain files, so none can lead to a file of the operator's.
    command = ["git", "-c", "core.symlinks=false", "clone", "--quiet", "--depth=1"]
    command += [f"--branch={branch}"] if branch else []
    env = os.environ | variables_for(url) | {"GIT_TERMINAL_PROMPT": "0"}
    git = await asyncio.create_subprocess_exec(*command, "--", url, target, env=env, stderr=PIPE)
    try:
        async with asyncio.timeout(GIT_SECONDS):
            _, errors = await git.communicate()
    except TimeoutError:
        git.kill()
        raise SkillError(f"git took more than {GIT_SECONDS} seconds for {public(source)}.") from None
    if git.returncode:
        said = errors.decode(errors="replace").splitlines()
        cause = next((line for line in said if line.startswith("fatal:")), " ".join(said))
        raise SkillError(public(f"git could not fetch {source} ({cause.removeprefix('fatal: ')})."))
    return target / folder


async def hub_copy(hub: str, home: Path) -> Path:
    """A recent copy of a hub. The old one stays until the new one is whole."""
    cache = home / "cache" / "skill-hubs"
    copy = cache / hashlib.sha256(hub.encode()).hexdigest()[:16]
    if not copy.exists() or time.time() - copy.stat().st_mtime > HUB_SECONDS:
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            fresh = await clone(hub, Path(scratch, "hub"))
            if not fresh.is_dir():
                raise SkillError(f"{public(hub)} has no such folder.")
            shutil.rmtree(copy, ignore_errors=True)
            fresh.rename(copy).touch()
    return copy


def unpack(archive: IO[bytes], target: Path) -> None:
    """Only regular files are written, by us, so no name or link in the archive can lead outside `target`."""
    total = 0
    try:
        for count, (name, size, open_file) in enumerate(_members(archive)):
            total += size
            if count >= MAX_MEMBERS or total > MAX_UNPACKED_BYTES:
                limits = f"{MAX_MEMBERS:,} files or {MAX_UNPACKED_BYTES >> 20} MiB"
                raise SkillError(f"The archive holds more than {limits}.")
            if open_file and (content := open_file()):
                path = name.replace("\\", "/").removeprefix("./")
                with content:
                    if not is_inside(path):
                        raise SkillError(f"The archive would write outside its folder: {name!r}.")
                    (target / path).parent.mkdir(parents=True, exist_ok=True)
                    (target / path).write_bytes(content.read(size))
    except tarfile.TarError:
        raise SkillError("That is not a whole zip or tar archive.") from None
    except (zipfile.BadZipFile, zlib.error, LZMAError, EOFError, OSError, RuntimeError, ValueError) as error:
        raise SkillError(f"The archive cannot be unpacked: {error}.") from None


def _members(archive: IO[bytes]) -> Iterator[tuple[str, int, Callable[[], IO[bytes] | None] | None]]:
    """The name and size of each, and for a regular file a way to open it."""
    zipped = archive.read(4) == b"PK\x03\x04"
    archive.seek(0)
    if zipped:
        with zipfile.ZipFile(archive) as bundle:
            for item in bundle.infolist():
                is_folder = item.filename.endswith(("/", "\\"))
                yield item.filename, item.file_size, None if is_folder else partial(bundle.open, item)
    else:
        with tarfile.open(fileobj=archive) as tar:
            for entry in tar:
                yield entry.name, entry.size, partial(tar.extractfile, entry) if entry.isfile() else None
