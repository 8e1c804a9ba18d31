"""`mynah memory`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.home import as_operator, open_home
from bot.cli.output import OWNERS, print_json, print_lines, whose
from bot.errors import UserError
from memory import text_files

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from memory.knowledge.facts import Fact

MAX_FILE_BYTES = 5_000_000


@click.group("memory")
def command() -> None:
    """List, edit, forget, export and import facts."""


@command.command("list")
@click.option("--of", "owner", help=f"Only those of {OWNERS}.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array, with sources and history.")
def list_facts(owner: str | None, as_json: bool) -> None:
    """Show the current facts. A star marks those pinned in their owner's prompt."""
    from bot.features.facts import service
    from memory.config import MemoryConfig
    from memory.knowledge import facts

    listed = []
    with open_home() as (config, store), store.reading() as db:
        limits = config.section("memory", MemoryConfig)
        for name in [owner] if owner else _owners(db):
            audience = service.owner_audience(db, name)
            known = [fact for fact in facts.current(db, audience) if owner or fact.scope == audience.scope]
            pinned = {fact.id for fact in facts.pinned(db, audience, limits)} if known else set()
            earlier = facts.earlier_versions(db, audience) if known and as_json else {}
            sources = facts.sources(db, [fact.id for fact in known])
            listed += [
                {
                    "id": fact.id,
                    "owner": name,
                    "target": fact.target,
                    "text": fact.text,
                    "pinned": fact.id in pinned,
                    "origin": fact.origin,
                    "created": datetime.fromtimestamp(fact.created, UTC).isoformat(timespec="seconds"),
                    "sources": sources[fact.id],
                    "related": fact.related,
                    "history": [old.text for old in earlier.get(fact.id, ())],
                }
                for fact in known
            ]
    if as_json:
        print_json(listed)
        return
    for row in listed:
        text = " ".join(str(row["text"]).split())
        star = "*" if row["pinned"] else " "
        print_lines([f"{row['id']:>5}{star} {row['owner']}  {row['target']:6}  {text}"])


@command.command("edit")
@click.argument("number", type=click.IntRange(1, 2**62))
@click.argument("text")
def edit(number: int, text: str) -> None:
    """Give a fact a new text. The old one is kept as its history."""
    from bot.features.facts import service

    with as_operator() as (db, actor):
        new = service.edit(db, actor, _fact(db, number), text)
    click.echo(f"Fact {number} is now fact {new.id}.")


@command.command("forget")
@click.argument("numbers", type=click.IntRange(1, 2**62), nargs=-1)
@click.option("--also", type=click.IntRange(1, 2**62), help="Answer the question with this number instead.")
def forget(numbers: tuple[int, ...], also: int | None) -> None:
    """Forget facts, as /forget does. With --also, NUMBERS pick among the matches that it showed."""
    import asyncio

    from bot.access import Access
    from bot.features.facts import forgetting

    if not (numbers or also):
        raise click.UsageError("Name the facts by their numbers.")
    with open_home() as (config, store):
        with store.reading() as db:
            actor = Access.of(config).operator(db)
            found = [] if also else [_fact(db, number) for number in dict.fromkeys(numbers)]
        if also:
            outcomes = [asyncio.run(forgetting.forget_matches(store, config.home, actor, also, numbers))]
            click.echo("Removed, with their copies.")
        else:
            outcomes = [asyncio.run(forgetting.forget(store, config.home, actor, fact)) for fact in found]
            click.echo(f"Forgot {len(found)} fact(s).")
    for outcome in outcomes:
        if outcome.matches:
            again = f"`mynah memory forget --also {outcome.offer}`"
            click.echo(f"These match too. {again} removes the words there:")
            print_lines([f"{n:>3} {what}: {text}" for n, (what, text) in enumerate(outcome.matches, 1)])
        print_lines(outcome.caveats)


@command.command("export")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@whose
@click.option("--force", is_flag=True, help="Overwrite files that are there.")
def export(folder: Path, owner: str, force: bool) -> None:
    """Write one owner's facts to MEMORY.md and USER.md in FOLDER."""
    from bot.features.facts import service
    from memory.knowledge import fact_files, facts

    with open_home() as (_, store), store.reading() as db:
        known = facts.current(db, service.owner_audience(db, owner))
    paths = {target: folder / name for target, name in fact_files.FILES.items()}
    if not force and (taken := [path for path in paths.values() if path.exists()]):
        raise UserError(f"{taken[0]} exists; --force overwrites it")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for target, path in paths.items():
            path.touch(0o600)
            path.write_text(fact_files.write(fact.text for fact in known if fact.target == target), "utf-8")
    except OSError as error:
        raise UserError(f"cannot write to {folder}: {error.strerror}") from None
    click.echo(f"Wrote {len(known)} fact(s) to {folder}.")


@command.command("import")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@whose
def import_facts(path: Path, owner: str) -> None:
    """Add the facts of a file, or of the MEMORY.md and USER.md in a folder. Known ones are skipped."""
    from bot.access import Access
    from bot.features.facts import service
    from memory.knowledge import fact_files

    names = {name.lower(): target for target, name in fact_files.FILES.items()}
    files = sorted(file for file in path.iterdir() if file.name.lower() in names) if path.is_dir() else [path]
    if not files:
        raise UserError(f"{path} has neither MEMORY.md nor USER.md")
    entries = [(names.get(file.name.lower(), "memory"), text) for file in files for text in _entries(file)]
    if not entries:
        raise UserError(f"{path} holds no facts")
    with open_home() as (config, store):
        with store.reading() as db:
            actor = Access.of(config).operator(db)
            scope = service.owner_audience(db, owner).scope
        added = service.import_facts(store, actor, scope, entries)
    click.echo(f"Imported {added} fact(s); {len(entries) - added} already known.")


def _entries(file: Path) -> Iterator[str]:
    from bot.features.facts.service import FactError, checked, shortened
    from memory.knowledge import fact_files

    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise UserError(f"{file} is larger than {MAX_FILE_BYTES // 10**6} MB")
        content = text_files.read_text(file)
    except UnicodeError:
        raise UserError(f"{file} is not a text file") from None
    except OSError as error:
        raise UserError(f"cannot read {file}: {error.strerror}") from None
    for text in fact_files.read(content):
        try:
            yield checked(text)
        except FactError as error:
            entry = f"{shortened(text)[:60]!r} in {file}"
            raise UserError(f"nothing was imported, because of {entry}. {error}") from None


def _owners(db: "Connection") -> dict[str, int]:
    from memory import people, rooms
    from memory.scopes import OPERATOR, SHARED

    named = {f"{a.channel}:{a.user_id}": a.scope for a in people.everyone(db) if a.scope != OPERATOR}
    named |= {room.address: room.scope for room in rooms.every(db)}
    return {"operator": OPERATOR, "shared": SHARED} | named


def _fact(db: "Connection", number: int) -> "Fact":
    from memory.knowledge import facts
    from memory.scopes import OPERATOR, Audience

    if not (found := facts.get(db, Audience(OPERATOR, tuple(_owners(db).values())), [number])):
        raise UserError(f"there is no fact {number}; `mynah memory list` shows them")
    return found[0]
