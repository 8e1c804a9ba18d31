"""A home as one zip file, and back.

The archive holds each file under its own path, and a manifest with the folders, links, modes and times.
"""

import json
import os
import shutil
import sqlite3
import stat
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Literal

import msgspec
from msgspec import Struct

from agent.shares.space import CheckedFile, DiskUsage, keep_reserve, space_at
from bot.config import Config
from bot.errors import UserError
from bot.features.database import service as database
from bot.recovery.merging import folder_for_replaced, merge_ledger
from bot.storage import RESTORING, alone_in, database_url
from memory import ledger, migrations, scratch
from memory.sqlite import files

MANIFEST = "mynah-backup.json"
LAYOUT = 1
LEFT_OUT = ("backups", "cache", "logs", "run", "lost+found")
DATABASE = files.NAME
BLOCK = 1 << 20


class Item(Struct, omit_defaults=True):
    path: str
    kind: Literal["folder", "file", "link"]
    mode: int
    modified: float
    target: str = ""  # of a link

    @property
    def member(self) -> str:
        """Its name in the archive, which takes only UTF-8."""
        return "home/" + self.path.encode(errors="backslashreplace").decode()


class Manifest(Struct):
    layout: int
    created: float
    items: list[Item]  # each folder comes before what it holds
    postgres: bool = False  # its database came from there


def create(home: Path, target: Path, warn: Callable[[str], object]) -> None:
    """The file appears only once it has been read back. A running Mynah is not held up."""
    url = "" if (home / DATABASE).exists() else database_url(Config(home))
    if not (url or (home / DATABASE).exists()):
        raise UserError(f"there is no {DATABASE} in {home}")
    if target.exists():
        raise UserError(f"{target} exists; choose another name")
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch.folder(home, target.parent) as folder:
        draft = folder / "backup.zip"
        with (
            CheckedFile(draft, partial(_keep_database_reserve, home, folder)) as checked,
            zipfile.ZipFile(checked, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            packer = _Packer(home, archive, folder, warn)
            packer.add_home(url)
            manifest = Manifest(LAYOUT, time.time(), packer.items, postgres=bool(url))
            archive.writestr(MANIFEST, json.dumps(msgspec.to_builtins(manifest)))
        with _opened(draft) as (archive, _):
            if bad := archive.testzip():
                raise ValueError(f"{bad} did not read back as it was written")
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.rename(target)


def _keep_database_reserve(home: Path, folder: Path, needed: DiskUsage) -> None:
    """The reserve applies only on the home's own volume."""
    if folder.stat().st_dev == home.stat().st_dev:
        keep_reserve(folder, needed)


def verify(source: Path, home: Path) -> Manifest:
    with scratch.folder(home) as folder:
        return _unpack(source, folder, only=DATABASE)


def restore(source: Path, home: Path, replace: bool) -> tuple[Manifest, Path | None]:
    """Nothing changes until all is unpacked and checked. Returns where the former contents were put."""
    if _replaceable(home) and not replace:
        raise UserError(f"{home} is not empty. With --replace, what it holds is first moved to its backups/")
    is_new = not home.exists()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with scratch.folder(home) as folder:  # a rename cannot leave a volume, which the home may be
            manifest = _unpack(source, folder)
            os.sync()
            with alone_in(home):
                return manifest, _swap_in(folder, home)
    finally:
        if is_new and not any(home.iterdir()):
            home.rmdir()


def _swap_in(unpacked: Path, home: Path) -> Path | None:
    (home / RESTORING).touch()
    aside = None
    if former := _replaceable(home):
        aside = folder_for_replaced(home)
        for path in former:
            path.rename(aside / path.name)
    merge_ledger(unpacked, home)
    for path in _replaceable(unpacked):
        path.rename(home / path.name)
    os.sync()
    (home / RESTORING).unlink()
    return aside


@dataclass
class _Packer:
    _home: Path
    _archive: zipfile.ZipFile
    _scratch: Path
    _warn: Callable[[str], object]
    items: list[Item] = field(default_factory=list)

    def add_home(self, url: str) -> None:
        """The database goes first, since a file is written before the row that names it."""
        if url:
            self._add_postgres(url)
        else:
            self._add_database(DATABASE)
        for path in _contents(self._home):
            if path.name not in (DATABASE + end for end in ("", *files.COMPANIONS)):
                # A top-level symlink is the operator's: follow it.
                self._add(None, str(path.resolve()), path.name)

    def _add(self, parent: int | None, name: str, path: str) -> None:
        """Uses file descriptors, since a running command could swap a file or a folder for a symlink."""
        try:
            found = os.stat(name, dir_fd=parent, follow_symlinks=False)
            if stat.S_ISLNK(found.st_mode):
                self.items.append(Item(path, "link", 0, found.st_mtime, os.readlink(name, dir_fd=parent)))
                return
            if not (stat.S_ISDIR(found.st_mode) or stat.S_ISREG(found.st_mode)):
                return
            if path.startswith("channels/") and path.endswith(files.COMPANIONS):
                return
            handle = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        except FileNotFoundError:
            return
        except OSError as error:
            self._warn(f"left out {path}: {error.strerror}")
            return
        try:
            self._add_opened(handle, path)
        finally:
            os.close(handle)

    def _add_opened(self, handle: int, path: str) -> None:
        found = os.fstat(handle)
        if path.count("/") > 100:
            self._warn(f"left out {path}: it lies more than 100 folders deep")
        elif stat.S_ISDIR(found.st_mode):
            self.items.append(Item(path, "folder", found.st_mode & 0o777, found.st_mtime))
            for name in sorted(os.listdir(handle)):
                if not name.startswith(scratch.PREFIX):
                    self._add(handle, name, f"{path}/{name}")
        elif path.startswith("channels/") and path.endswith(".db"):  # an adapter has it open
            self._add_database(path)
        elif stat.S_ISREG(found.st_mode):
            with open(handle, "rb", closefd=False) as file:
                self._store(Item(path, "file", found.st_mode & 0o777, found.st_mtime), file)

    def _add_database(self, path: str) -> None:
        source = self._home / path
        copy = self._scratch / "snapshot"
        self._keep_reserve(DiskUsage(source.stat().st_size, 1))
        try:
            files.snapshot(source, copy)
            damage = files.damage(copy)
        except sqlite3.Error as error:
            damage = str(error)
        if damage:
            raise UserError(f"no backup was made: {source} cannot be copied whole: {damage}")
        self._move_in(copy, path)

    def _add_postgres(self, url: str) -> None:
        """As a SQLite file, so that an archive needs no tool of the server's, and suits both databases."""
        copy = self._scratch / "snapshot"
        database.snapshot(url, copy, lambda size: self._keep_reserve(DiskUsage(size, 1)))
        self._move_in(copy, DATABASE)

    def _keep_reserve(self, needed: DiskUsage) -> None:
        _keep_database_reserve(self._home, self._scratch, needed)

    def _move_in(self, copy: Path, path: str) -> None:
        with copy.open("rb") as file:
            self._store(Item(path, "file", 0o600, time.time()), file)
        copy.unlink()

    def _store(self, item: Item, file: IO[bytes]) -> None:
        with self._archive.open(item.member, "w", force_zip64=True) as member:
            shutil.copyfileobj(file, member, BLOCK)
        self.items.append(item)


@contextmanager
def _opened(source: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    try:
        with zipfile.ZipFile(source) as archive:
            if MANIFEST not in archive.namelist():
                raise ValueError(f"it has no {MANIFEST}")
            for member in archive.infolist():
                if member.header_offset < 0 or member.compress_type > zipfile.ZIP_DEFLATED:
                    raise ValueError(f"its entry for {member.filename!r} is not valid")
            if archive.getinfo(MANIFEST).file_size > 500 * BLOCK:
                raise ValueError(f"its {MANIFEST} is larger than 500 MB")
            manifest = msgspec.convert(json.loads(archive.read(MANIFEST)), Manifest)
            if manifest.layout > LAYOUT:
                raise UserError(f"{source} was made by a newer Mynah; upgrade this one")
            yield archive, manifest
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError) as error:
        cause = error.args[0] if error.args else "it ends too soon"
        raise UserError(f"{source} is damaged, or is not a backup of Mynah: {cause}") from None


def _unpack(source: Path, into: Path, only: str = "") -> Manifest:
    """With `only`, the other files are read and checked but not kept."""
    with _opened(source) as (archive, manifest):
        _check_paths(manifest)
        kept = [item for item in manifest.items if only in ("", item.path)]
        needed = sum(archive.getinfo(item.member).file_size for item in kept if item.kind == "file")
        if needed > (space := space_at(into)).free.bytes - space.reserve.bytes:
            raise UserError(f"unpacking needs {needed >> 20:,} MB, which are not free in {into.parent}")
        for item in manifest.items:
            keep = only in ("", item.path)
            path = into / item.path
            if item.kind == "file":
                with archive.open(item.member) as member, open(path if keep else os.devnull, "wb") as file:
                    shutil.copyfileobj(member, file, BLOCK)
            elif keep and item.kind == "folder":
                path.mkdir()
            elif keep:
                path.symlink_to(item.target)
        if damage := files.damage(into / DATABASE):
            raise ValueError(f"its database: {damage}")
        if not (version := files.format_of(into / DATABASE)):
            raise ValueError("its database is not Mynah's")
    try:
        migrations.refuse_newer(version)
    except migrations.FormatError as error:
        raise UserError(f"{source}: {error}") from None
    for item in reversed(kept):
        if item.kind != "link":
            os.utime(into / item.path, (item.modified, item.modified))
            (into / item.path).chmod(item.mode & 0o777)
    return manifest


def _check_paths(manifest: Manifest) -> None:
    """Each path is listed once, inside a folder that the backup makes, so none can lead out of the home."""
    kinds = {"": "folder"}
    for item in manifest.items:
        parent, _, name = item.path.rpartition("/")
        is_relative = name not in ("", ".", "..") and item.path[0] != "/"
        if item.path in kinds or kinds.get(parent) != "folder" or not is_relative:
            raise ValueError(f"it has a file with the path {item.path!r}")
        kinds[item.path] = item.kind
    if kinds.get(DATABASE) != "file":
        raise ValueError("it has no database")


def _contents(home: Path) -> list[Path]:
    paths = sorted(home.glob("*"))
    return [path for path in paths if path.name not in LEFT_OUT and not path.name.startswith(scratch.PREFIX)]


def _replaceable(home: Path) -> list[Path]:
    return [path for path in _contents(home) if path.name != ledger.FOLDER]
