"""Files in a scope's workspace, reached so that nothing a sandboxed process does there can lead outside.

A path is walked one name at a time from an open folder, and the kernel never follows a link, so there is no
moment between a check and its use. All functions block: call them in a thread.
"""

import errno
import os
import re
import stat
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from agent.shares.disk import room_for
from agent.shares.space import NoRoom
from agent.tools.base import ToolError
from memory.lazy import lazy_imports

with lazy_imports():
    from agent.shares.tree import size_of

MOUNT = "/workspace"  # where commands see the workspace, on backends that can move it
UNSEARCHED = (".git", ".venv", "node_modules", "__pycache__", ".cache", ".local", ".results")
MAX_LINKS = 40
MAX_DEPTH = 64
NAME_CHARS = 60  # of up to four bytes each, which leaves room for a prefix
_SELECTORS = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")  # marks too, but they can hide a text
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class WorkspaceError(ToolError):
    """A path that is missing, outside the workspace, or not what was asked for; or no room for it."""


def safe_name(name: str) -> str:
    """For a file that came from outside. Letters keep their accents and vowel signs."""

    def replaced(odd: re.Match[str]) -> str:
        marks = "".join(takewhile(lambda sign: unicodedata.category(sign).startswith("M"), odd[0]))
        return marks if marks == odd[0] else f"{marks}_"

    composed = unicodedata.normalize("NFC", _SELECTORS.sub("", name)[-1000:])
    return re.sub(r"[^\w.() +-]+", replaced, composed)[-NAME_CHARS:].strip(". ") or "file"


def read_bytes(workspace: Path, path: str, limit: int) -> bytes:
    """The whole file; one of more than `limit` bytes is refused."""
    with open_file(workspace, path) as file:
        data = file.read(min(os.fstat(file.fileno()).st_size, limit) + 1)
    if len(data) > limit:
        raise WorkspaceError(f"{path} is larger than the limit of {limit:,} bytes.")
    return data


@contextmanager
def open_file(workspace: Path, path: str) -> Iterator[BinaryIO]:
    """Open a regular file for reading."""
    with _locate(workspace, path) as (folder, name):
        found = os.lstat(name, dir_fd=folder)
        _require_regular(found, path)
        # Before opening it: merely closing the database's file would drop SQLite's locks.
        if found.st_nlink > 1 and _is_in_home(found, workspace):
            raise _outside(path)
        # Without O_NONBLOCK, a pipe swapped in just now would hang the thread.
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            _require_regular(os.fstat(descriptor), path)
            with open(descriptor, "rb", closefd=False) as file:
                yield file
        finally:
            os.close(descriptor)


def write_bytes(workspace: Path, path: str, data: bytes, *, within_share: bool = True) -> None:
    """Create or replace a file in one step, making its folders, if the scope's share of the disk allows."""
    old = None
    with suppress(WorkspaceError), _locate(workspace, path) as (folder, name):
        old = os.lstat(name, dir_fd=folder)
    if old:
        _require_regular(old, path)
    room = room_for(workspace, len(data), replacing=size_of(old) if old else None)
    try:
        with (
            room if within_share else nullcontext(),
            _locate(workspace, path, create=True) as (folder, name),
        ):
            _replace(folder, name, data, old.st_mode & 0o777 if old else None)
    except NoRoom as error:
        raise WorkspaceError(str(error)) from None


def _replace(folder: int, name: str, data: bytes, mode: int | None) -> None:
    draft = f".{os.urandom(8).hex()}.tmp"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=folder)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            if mode is not None:
                os.fchmod(descriptor, mode)
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except OSError:
        os.unlink(draft, dir_fd=folder)
        raise


def walk(workspace: Path, path: str, skip: Collection[str] = ()) -> Iterator[str]:
    """The regular files at or under `path`, shallow first, without links and the folders in `skip`."""
    workspace.mkdir(parents=True, exist_ok=True)
    pending = [relative(workspace, path)]
    for current in pending:
        try:
            with _locate(workspace, current) as (folder, name):
                entries = _list(folder, name)
        except WorkspaceError:
            if current is pending[0]:
                raise
            continue  # removed or locked since it was listed
        if entries is None:
            yield current
        for name, is_folder in entries or ():
            child = name if current == "." else f"{current}/{name}"
            if not is_folder:
                yield child
            elif name not in skip:
                pending.append(child)


def relative(workspace: Path, path: str) -> str:
    """`path` from the top of the workspace. It may be absolute, as commands see it, or start with `~`."""
    given = PurePosixPath(path)
    if given.parts[:1] == ("~",):
        return str(given.relative_to("~"))
    if not given.is_absolute():
        return str(given)
    for top in (workspace, workspace.resolve(), MOUNT):
        if given.is_relative_to(top):
            return str(given.relative_to(top))
    raise _outside(path)


@contextmanager
def _locate(workspace: Path, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
    """An open folder inside the workspace, and the name in it that `path` leads to."""
    try:
        with ExitStack() as opened:
            if create:
                workspace.mkdir(parents=True, exist_ok=True)
            folders = [os.open(workspace, os.O_RDONLY | os.O_DIRECTORY)]
            opened.callback(os.close, folders[0])
            names = relative(workspace, path).split("/")
            links = 0
            last = "."
            while names:
                name = names.pop(0)
                if name == "..":
                    folders.pop()
                    if not folders:
                        raise _outside(path)
                elif (target := _link_target(folders[-1], name)) is not None:
                    if (links := links + 1) > MAX_LINKS:
                        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                    if target.startswith("/"):
                        del folders[1:]
                        target = relative(workspace, target)
                    names[:0] = PurePosixPath(target).parts
                elif not names:
                    last = name
                elif len(folders) > MAX_DEPTH:
                    raise WorkspaceError(f"{path} is more than {MAX_DEPTH} folders deep.")
                else:
                    if create:
                        with suppress(FileExistsError):
                            os.mkdir(name, dir_fd=folders[-1])
                    folders.append(os.open(name, _FOLDER, dir_fd=folders[-1]))
                    opened.callback(os.close, folders[-1])
            yield folders[-1], last
    except OSError as error:
        raise WorkspaceError(f"{path}: {error.strerror}.") from error
    except ValueError as error:
        raise WorkspaceError(f"{path!r} is not a valid path: {error}.") from error


def _link_target(folder: int, name: str) -> str | None:
    try:
        return os.readlink(name, dir_fd=folder)
    except OSError:
        return None


def _list(folder: int, name: str) -> list[tuple[str, bool]] | None:
    """Each file and folder in `name`, with whether it is a folder; `None` if `name` is not one itself."""
    if not stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
        return None
    descriptor = os.open(name, _FOLDER, dir_fd=folder)
    try:
        with os.scandir(descriptor) as entries:
            real = [entry for entry in entries if not entry.is_symlink()]
            return sorted((e.name, e.is_dir()) for e in real if e.is_dir() or e.is_file())
    finally:
        os.close(descriptor)


def _require_regular(found: os.stat_result, path: str) -> None:
    if stat.S_ISDIR(found.st_mode):
        raise WorkspaceError(f"{path} is a folder, not a file.")
    if not stat.S_ISREG(found.st_mode):
        raise WorkspaceError(f"{path} is not a regular file.")


def _is_in_home(found: os.stat_result, workspace: Path) -> bool:
    """Whether this is a hard link to one of Mynah's own files, which lie beside `workspaces/`."""
    own = (file for file in workspace.parent.parent.iterdir() if file.exists())
    return any(os.path.samestat(found, file.stat()) for file in own)


def _outside(path: str) -> WorkspaceError:
    return WorkspaceError(f"{path} is outside the workspace. Use a path inside it, such as notes/todo.md.")
