"""`mynah memory`."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.home import open_home
from bot.cli.output import print_json, print_lines
from bot.errors import UserError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from memory.knowledge.facts import Fact
    from memory.scopes import Audience

MAX_FILE_BYTES = 5_000_000
IMPORT_BATCH = 500
OWNERS = "operator, shared, or a person or room such as telegram:1001"
whose = click.option("--of", "owner", default="operator", show_default=True, help=f"Whose: {OWNERS}.")


@click.group("memory")
def command() -> None:
    """List, edit, forget, export and import facts."""


@command.command("list")
@click.option("--of", "owner", help=f"Only those of {OWNERS}.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array, with sources and history.")
def list_facts(owner: str | None, as_json: bool) -> None:
    """Show the current facts. A star marks those pinned in their owner's prompt."""
    from memory.config import MemoryConfig
    from memory.knowledge import facts

    listed = []
    with open_home() as (config, store), store.reading() as db:
        limits = config.section("memory", MemoryConfig)
        for name in [owner] if owner else _owners(db):
            audience = _audience(db, name)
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
        text, star = " ".join(str(row["text"]).split()), "*" if row["pinned"] else " "
        print_lines([f"{row['id']:>5}{star} {row['owner']}  {row['target']:6}  {text}"])


@command.command("edit")
@click.argument("number", type=click.IntRange(1, 2**62))
@click.argument("text")
def edit(number: int, text: str) -> None:
    """Give a fact a new text. The old one is kept as its history."""
    from bot.features.facts.service import checked
    from memory.knowledge import facts, forgetting

    with open_home() as (_, store), store.writing() as db:
        old = _fact(db, number)
        new = facts.Fact(
            scope=old.scope, text=checked(text), target=old.target, origin="operator", author=old.author
        )
        new = facts.add(db, new, [old.id])
        forgetting.refresh_prompts(db, old.scope)
    click.echo(f"Fact {number} is now fact {new.id}.")


@command.command("forget")
@click.argument("numbers", type=click.IntRange(1, 2**62), nargs=-1)
@click.option("--also", type=click.IntRange(1, 2**62), help="Answer the question with this number instead.")
def forget(numbers: tuple[int, ...], also: int | None) -> None:
    """Forget facts, as /forget does. With --also, NUMBERS pick among the matches that it showed."""
    import asyncio

    from bot.features.facts import forgetting

    if not (numbers or also):
        raise click.UsageError("Name the facts by their numbers.")
    with open_home() as (config, store):
        if also:
            outcomes = [asyncio.run(forgetting.forget_matches_as_operator(store, config.home, also, numbers))]
            click.echo("Removed, with their copies.")
        else:
            with store.reading() as db:
                found = [_fact(db, number) for number in dict.fromkeys(numbers)]
            outcomes = [asyncio.run(forgetting.forget_as_operator(store, config.home, f)) for f in found]
            click.echo(f"Forgot {len(found)} fact(s).")
    for outcome in outcomes:
        if outcome.matches:
            click.echo(
                f"These match too. `mynah memory forget --also {outcome.offer}` removes the words there:"
            )
            print_lines([f"{n:>3} {what}: {text}" for n, (what, text) in enumerate(outcome.matches, 1)])
        for caveat in outcome.caveats:
            click.echo(caveat)
        if outcome.with_others:
            click.echo(f"Other people have said much the same in {outcome.with_others} place(s). That stays.")


@command.command("export")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@whose
@click.option("--force", is_flag=True, help="Overwrite files that are there.")
def export(folder: Path, owner: str, force: bool) -> None:
    """Write one owner's facts to MEMORY.md and USER.md in FOLDER."""
    from memory.knowledge import fact_files, facts

    with open_home() as (_, store), store.reading() as db:
        known = facts.current(db, _audience(db, owner))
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
    from memory.knowledge import fact_files, facts, forgetting
    from memory.schema import batches
    from memory.store import BREATH

    names = {name.lower(): target for target, name in fact_files.FILES.items()}
    files = sorted(file for file in path.iterdir() if file.name.lower() in names) if path.is_dir() else [path]
    if not files:
        raise UserError(f"{path} has neither MEMORY.md nor USER.md")
    entries = [(names.get(file.name.lower(), "memory"), text) for file in files for text in _entries(file)]
    if not entries:
        raise UserError(f"{path} holds no facts")
    added = 0
    with open_home() as (_, store):
        for number, batch in enumerate(batches(entries, IMPORT_BATCH)):
            time.sleep(BREATH if number else 0)
            with store.writing() as db:
                audience = _audience(db, owner)
                for target, text in batch:
                    if not facts.same(db, audience, text):
                        facts.add(
                            db, facts.Fact(scope=audience.scope, text=text, target=target, origin="imported")
                        )
                        added += 1
                forgetting.refresh_prompts(db, audience.scope)
    click.echo(f"Imported {added} fact(s); {len(entries) - added} already known.")


def _entries(file: Path) -> Iterator[str]:
    from bot.features.facts.service import FactError, checked, shortened
    from memory.knowledge import fact_files

    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise UserError(f"{file} is larger than {MAX_FILE_BYTES // 10**6} MB")
        content = file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise UserError(f"cannot read {file}: {error.strerror}") from None
    for text in fact_files.read(content):
        try:
            yield checked(text)
        except FactError as error:
            raise UserError(
                f"nothing was imported, because of {shortened(text)[:60]!r} in {file}. {error}"
            ) from None


def _owners(db: "Connection") -> dict[str, int]:
    from memory import people, rooms
    from memory.scopes import OPERATOR, SHARED

    named = {f"{a.channel}:{a.user_id}": a.scope for a in people.everyone(db) if a.scope != OPERATOR}
    return (
        {"operator": OPERATOR, "shared": SHARED}
        | named
        | {room.address: room.scope for room in rooms.every(db)}
    )


def _audience(db: "Connection", owner: str) -> "Audience":
    """A person's facts include those of their linked accounts."""
    from memory import people, rooms
    from memory.scopes import OPERATOR, SHARED, Audience

    channel, _, name = owner.partition(":")
    known = people.find(db, channel, name) or rooms.find(db, channel, name)
    scope = known.scope if known else {"operator": OPERATOR, "shared": SHARED}.get(owner)
    if scope is None:
        raise UserError(f"{owner} has not written to Mynah yet; --of takes {OWNERS}")
    return Audience(scope, tuple(a.scope for a in people.linked(db, scope) if a.scope != scope))


def _fact(db: "Connection", number: int) -> "Fact":
    from memory.knowledge import facts
    from memory.scopes import OPERATOR, Audience

    if not (found := facts.get(db, Audience(OPERATOR, tuple(_owners(db).values())), [number])):
        raise UserError(f"there is no fact {number}; `mynah memory list` shows them")
    return found[0]
