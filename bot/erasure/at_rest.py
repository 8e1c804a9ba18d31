"""Erases people from one database and its folders, while none of their turns runs."""

import asyncio
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from agent import input_history, removing
from bot.erasure import tool_folders
from i18n import english, tr, tr_noop
from memory.identity import personal
from memory.removal.erasure import Erasure
from memory.scopes import OPERATOR
from memory.store import Store

STAYING = (
    tr_noop("Messages in the chat apps, and whatever was copied from there or sent to somebody."),
    tr_noop(
        "What other people wrote or made themselves, and anything that I retold to them in quite "
        "other words, or put in a picture, PDF or other such file of theirs."
    ),
    tr_noop(
        "The account's id and role, the day's spending total and the record of admin actions, "
        "all without words."
    ),
    tr_noop("Backups that the operator made earlier."),
)
IN_FILES = tr_noop(
    "The erased words are gone from those that are plain text of up to 20 MB. The rest are unchanged."
)
IN_FOLDERS = tr_noop(
    "They may hold copies, such as earlier versions of files, that cannot be taken out without harm."
)
ERASURE_SCRUB_TIMEOUT = 300  # seconds, which leaves a turn time to answer
MOST_NAMED = 20


async def erase(
    store: Store, home: Path, scopes: Sequence[int], sparing: int | None = None, until: float = math.inf
) -> list[str]:
    """With none of their turns running. It is also done to copies, and to a database that was restored.

    When an erasure is repeated, `until` is its time: later files stay, and so do the person's own folders.
    """
    await store.write(personal.stop_turns, scopes, english("its sender's data was erased"), sparing)
    erasure = Erasure(scopes)
    await removing.remove(store, home, erasure.plan, sparing=sparing, last=erasure.steps, until=until)
    if until == math.inf:
        await asyncio.to_thread(delete_files, home, scopes)
    folders = await _erase_in_tool_folders(store, home, scopes, until)
    is_scrubbed = await store.scrub(ERASURE_SCRUB_TIMEOUT if sparing else None)
    staying = await asyncio.to_thread(_staying, home, erasure, folders)
    return staying if is_scrubbed else [tr(removing.NOT_YET_SCRUBBED), *staying]


async def _erase_in_tool_folders(store: Store, home: Path, scopes: Sequence[int], until: float) -> list[str]:
    staying = []
    for room in await store.read(tool_folders.rooms_of, scopes):
        root = home / "workspaces" / str(room)
        if folders := await asyncio.to_thread(tool_folders.files_in, root):
            theirs, others = await store.read(tool_folders.turns_in, room, scopes)
            staying += await asyncio.to_thread(tool_folders.erase, root, folders, theirs, others, until)
    return staying


def _staying(home: Path, erasure: Erasure, folders: Sequence[str]) -> list[str]:
    def remaining(paths: Iterable[str]) -> list[str]:
        return [path.split("/", 2)[2] for path in paths if (home / path).exists()]

    derived = (path for path in erasure.derived_files if path not in erasure.shared_files)
    kinds = (
        (tr("Files in rooms that others worked on too"), remaining(erasure.shared_files), IN_FILES),
        (tr("Files that others made from yours"), remaining(derived), IN_FILES),
        (tr("Programs' folders in rooms that others use too"), folders, IN_FOLDERS),
    )
    return [
        *(f"{what}: {_listed(names)}. {tr(how)}" for what, names, how in kinds if names),
        *map(tr, STAYING),
    ]


def _listed(names: Iterable[str]) -> str:
    distinct = [name.encode(errors="backslashreplace").decode() for name in dict.fromkeys(names)]
    named = ", ".join(distinct[:MOST_NAMED])
    more = len(distinct) - MOST_NAMED
    return f"{named}, {tr('and {count} more', count=more)}" if more > 0 else named


def folders_of(home: Path, scopes: Sequence[int]) -> Iterator[tuple[Path, str]]:
    """Each as a scope's root and a path in it, since a workspace may hold links that must not be followed."""
    names = set(map(str, scopes))
    for kind, shares in (("files", [""]), ("workspaces", [".results/", "attachments/"])):
        for root in sorted((home / kind).glob("*")):
            if root.name in names:
                yield root, "."
            else:
                yield from ((root, f"{share}{name}") for share in shares for name in names)


def delete_files(home: Path, scopes: Sequence[int]) -> None:
    for root, folder in folders_of(home, scopes):
        removing.delete_folder(root, folder)
    if OPERATOR in scopes:
        (home / input_history.NAME).unlink(missing_ok=True)
