"""Export and erasure of one person's data, in the database and in the home's folders."""

import asyncio
import secrets
import shutil
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import msgspec

from adapters.registry import platform_of
from agent import copies, workspace
from agent.shares.disk import EXPORT
from agent.shares.space import CheckedFile, DiskUsage, NoRoom, keep_reserve
from bot.access import Principal
from bot.app import App
from bot.erasure import at_rest, lasting
from bot.errors import UserError
from i18n import english, tr, tr_noop
from memory.chats import withheld
from memory.identity import audit, personal
from memory.knowledge import banks
from memory.people import Person

ERASED = tr_noop("Everything is erased that I can reach. This stays:")


def export_path(home: Path, scope: int) -> Path:
    """Only the latest export is kept."""
    folder = home / "files" / str(scope) / EXPORT
    shutil.rmtree(folder, ignore_errors=True)
    (folder := folder / secrets.token_hex(4)).mkdir(parents=True)
    return folder / "mynah-export.zip"


def latest_export(home: Path, scope: int) -> Path | None:
    return next((home / "files" / str(scope) / EXPORT).glob("*/*.zip"), None)


async def export(app: App, actor: Principal, person: Person, target: Path) -> None:
    """Write all that is stored about the person to a zip file. Taking one's own copy is not audited."""
    scopes = _scopes_to_act_on(actor, person)
    await asyncio.to_thread(write_export, app, scopes, target)
    if actor.id not in scopes:
        await app.store.write(audit.record, actor.id, "export", f"person {person.id}")


def write_export(app: App, scopes: Sequence[int], target: Path) -> None:
    """The file may take half of the free space above the reserve, even if the person is at their quota."""

    def check(needed: DiskUsage) -> None:
        keep_reserve(target, needed + DiskUsage(target.stat().st_size))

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
        for root, folder in at_rest.folders_of(app.home, scopes):
            for path in _files(root, folder):
                # A zip takes only UTF-8 names.
                name = str((root / path).relative_to(app.home)).encode(errors="backslashreplace").decode()
                with (
                    suppress(workspace.WorkspaceError),
                    workspace.open_file(root, path) as source,
                    archive.open(name, "w", force_zip64=True) as copy,
                ):
                    shutil.copyfileobj(source, copy)


async def erase(app: App, actor: Principal, person: Person, sparing: int | None = None) -> list[str]:
    """Safe to repeat. `sparing` is the turn that asked for it. Returns what stays, a line for each thing."""
    scopes = _scopes_to_act_on(actor, person)
    await app.store.write(personal.stop_turns, scopes, english("its sender's data was erased"), sparing)
    await app.store.write(withheld.note, scopes)
    running = app.sessions.running.values()
    await app.activity.until(
        lambda: all(r.turn.id == sparing or r.turn.author not in scopes for r in running)
    )
    await app.events.erase.emit(scopes)
    # The external memory has erased its banks by now, unless that feature is not installed.
    remote = [bank for bank in await app.store.read(banks.owned_by, scopes) if not bank.is_local]
    staying = [
        tr(
            "{name} at {provider}, which the operator must delete there",
            name=bank.name,
            provider=bank.provider,
        )
        for bank in remote
    ]
    channels = {account.channel for account in person.accounts}
    platforms = (platform_of(*one) for one in app.access.channels.items() if one[0] in channels)
    staying += dict.fromkeys(tr(platform.copies) for platform in platforms if platform and platform.copies)
    staying += await at_rest.erase(app.store, app.home, scopes, sparing)
    await app.store.write(audit.record, actor.id, "erase", f"person {person.id}")
    return (
        staying if await lasting.make_lasting(app.store, scopes) else [tr(copies.STILL_IN_A_COPY), *staying]
    )


def _scopes_to_act_on(actor: Principal, person: Person) -> list[int]:
    if not (actor.unrestricted or actor.id in person.scopes):
        raise UserError(tr("Only the operator may export or erase another person's data."))
    return person.scopes


def _files(root: Path, folder: str) -> list[str]:
    try:
        return [path for path in workspace.walk(root, folder) if not path.endswith("/mynah-export.zip")]
    except workspace.WorkspaceError:
        return []
