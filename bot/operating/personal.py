"""Export and erasure of one person's data, in the database and in the home's folders."""

import asyncio
import math
import secrets
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import msgspec

from agent import copies, input_history, removing, tool_folders, workspace
from agent.shares.disk import EXPORT
from agent.shares.space import CheckedFile, NoRoom, Usage, keep_reserve
from bot.app import App
from memory import personal
from memory.removal.erasure import Erasure
from memory.scopes import OPERATOR
from memory.store import Store

ERASED = "Everything is erased that I can reach. This stays:"
STAYING = (
    "Messages in the chat apps, and whatever was copied from there or sent to somebody.",
    "What other people wrote or made themselves, and anything that I retold to them in quite other words, "
    "or put in a picture, PDF or other such file of theirs.",
    "The account's id and role, the day's spending total and the record of admin actions, all without words.",
    "Backups that the operator made earlier.",
)
IN_FILES = "The erased words are gone from those that are plain text of up to 20 MB. The rest are unchanged."
IN_FOLDERS = "They may hold copies, such as earlier versions of files, that cannot be taken out without harm."
SCRUB_PATIENCE = 300  # seconds, which leaves a turn time to answer
MOST_NAMED = 20


def export_path(home: Path, scope: int) -> Path:
    """Only the latest export is kept."""
    folder = home / "files" / str(scope) / EXPORT
    shutil.rmtree(folder, ignore_errors=True)
    (folder := folder / secrets.token_hex(4)).mkdir(parents=True)
    return folder / "mynah-export.zip"


def write_export(app: App, scopes: Sequence[int], target: Path) -> None:
    """It may take half of the room above the reserve, even for a scope that is at its quota."""

    def check(needed: Usage) -> None:
        keep_reserve(target, needed + Usage(target.stat().st_size))

    try:
        with CheckedFile(target, check) as file:
            _pack(app, scopes, file)
    except NoRoom:
        target.unlink()
        raise


def _pack(app: App, scopes: Sequence[int], target: CheckedFile) -> None:
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive, app.store.reading() as db:
        for table, rows in groupby(personal.rows_of(db, scopes), key=lambda pair: pair[0]):
            with archive.open(f"{table}.jsonl", "w", force_zip64=True) as file:
                file.writelines(msgspec.json.encode(row) + b"\n" for _, row in rows)
        for root, folder in _folders(app.home, scopes):
            for path in _files(root, folder):
                # A zip takes only UTF-8 names.
                name = str((root / path).relative_to(app.home)).encode(errors="backslashreplace").decode()
                with (
                    suppress(workspace.WorkspaceError),
                    workspace.open_file(root, path) as source,
                    archive.open(name, "w", force_zip64=True) as copy,
                ):
                    shutil.copyfileobj(source, copy)


async def erase(app: App, scopes: Sequence[int], sparing: int | None = None) -> list[str]:
    """Safe to repeat. `sparing` is the turn that asked for it. Returns what stays, a line for each thing."""
    from bot.recovery import erasures  # which imports this module

    await app.store.write(personal.stop_turns, scopes, "its sender's data was erased", sparing)
    await app.activity.until(
        lambda: all(
            r.turn.id == sparing or r.turn.author not in scopes for r in app.sessions.running.values()
        )
    )
    for callback in app.on_erase:
        await callback(scopes)
    staying = await erase_at_rest(app.store, app.home, scopes, sparing)
    return staying if await erasures.make_lasting(app.store, scopes) else [copies.STILL_IN_A_COPY, *staying]


async def erase_at_rest(
    store: Store, home: Path, scopes: Sequence[int], sparing: int | None = None, until: float = math.inf
) -> list[str]:
    """With none of their turns running. It is also done to copies, and to a database that was restored.

    When an erasure is repeated, `until` is its time: later files stay, and so do the person's own folders.
    """
    await store.write(personal.stop_turns, scopes, "its sender's data was erased", sparing)
    erasure = Erasure(scopes)
    await removing.remove(store, home, erasure.plan, sparing=sparing, last=erasure.steps, until=until)
    if until == math.inf:
        await asyncio.to_thread(delete_files, home, scopes)
    folders = await _erase_in_tool_folders(store, home, scopes, until)
    is_scrubbed = await store.scrub(SCRUB_PATIENCE if sparing else None)
    staying = await asyncio.to_thread(_staying, home, erasure, folders)
    return staying if is_scrubbed else [removing.NOT_YET_SCRUBBED, *staying]


async def _erase_in_tool_folders(store: Store, home: Path, scopes: Sequence[int], until: float) -> list[str]:
    staying = []
    for room in await store.read(tool_folders.rooms_of, scopes):
        root = home / "workspaces" / str(room)
        if folders := await asyncio.to_thread(tool_folders.files_in, root):
            theirs, others = await store.read(tool_folders.turns_in, room, scopes)
            staying += await asyncio.to_thread(tool_folders.erase, root, folders, theirs, others, until)
    return staying


def _staying(home: Path, erasure: Erasure, folders: Sequence[str]) -> list[str]:
    def standing(paths: Iterable[str]) -> list[str]:
        return [path.split("/", 2)[2] for path in paths if (home / path).exists()]

    derived = (path for path in erasure.derived_files if path not in erasure.shared_files)
    kinds = (
        ("Files in rooms that others worked on too", standing(erasure.shared_files), IN_FILES),
        ("Files that others made from yours", standing(derived), IN_FILES),
        ("Programs' folders in rooms that others use too", folders, IN_FOLDERS),
    )
    return [*(f"{what}: {_listed(names)}. {how}" for what, names, how in kinds if names), *STAYING]


def _listed(names: Iterable[str]) -> str:
    distinct = [name.encode(errors="backslashreplace").decode() for name in dict.fromkeys(names)]
    more = f", and {len(distinct) - MOST_NAMED} more" if len(distinct) > MOST_NAMED else ""
    return ", ".join(distinct[:MOST_NAMED]) + more


def _folders(home: Path, scopes: Sequence[int]) -> Iterator[tuple[Path, str]]:
    """Each as a scope's root and a path in it, since a workspace may hold links that must not be followed."""
    names = set(map(str, scopes))
    for kind, shares in (("files", [""]), ("workspaces", [".results/", "attachments/"])):
        for root in sorted((home / kind).glob("*")):
            if root.name in names:
                yield root, "."
            else:
                yield from ((root, f"{share}{name}") for share in shares for name in names)


def _files(root: Path, folder: str) -> list[str]:
    try:
        return [path for path in workspace.walk(root, folder) if not path.endswith("/mynah-export.zip")]
    except workspace.WorkspaceError:
        return []


def delete_files(home: Path, scopes: Sequence[int]) -> None:
    for root, folder in _folders(home, scopes):
        removing.delete_folder(root, folder)
    if OPERATOR in scopes:
        (home / input_history.NAME).unlink(missing_ok=True)
