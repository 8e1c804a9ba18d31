"""`mynah people`."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
import msgspec

from bot.cli.home import as_operator, open_home, run_app
from bot.cli.output import as_json, print_lines, print_listing

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from bot.access import Access, Principal
    from bot.app import App
    from memory.people import Person

T = TypeVar("T")
ROLES = ["admin", "member", "child", "guest"]
PERSON = click.argument("person")


@contextmanager
def _changing() -> Iterator[tuple["Connection", "Principal", "Access"]]:
    from bot.access import Access

    with open_home() as (config, store), store.writing() as db:
        access = Access.of(config)
        yield db, access.operator(db), access


def _list(read: Callable[["Connection", "Access"], list[dict[str, Any]]], as_json: bool) -> None:
    """Printed after the database is let go, since a pager can take its time."""
    from bot.access import Access

    with open_home() as (config, store), store.reading() as db:
        rows = read(db, Access.of(config))
    print_listing(rows, as_json)


@click.group("people", invoke_without_command=True)
@as_json
@click.pass_context
def command(ctx: click.Context, as_json: bool) -> None:
    """List and manage people. PERSON is a number, a name, or an account such as telegram:1001."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_people, as_json=as_json)


@command.command("list")
@as_json
def list_people(as_json: bool) -> None:
    """List everyone who is known, with their roles."""
    from bot.features.people import service

    _list(lambda db, access: [service.described(person) for person in access.everyone(db)], as_json)


@command.command()
@click.argument("code", required=False)
@click.option("--role", type=click.Choice(ROLES), default="member", show_default=True)
@as_json
def pair(code: str | None, role: str, as_json: bool) -> None:
    """Admit the stranger who was given CODE, or list the codes."""
    from bot.features.people import service
    from memory.identity import pairing

    if code:
        with as_operator() as (db, actor):
            admitted = service.pair(db, actor, code, role)
        print_lines([admitted])
    else:
        fields = ("code", "name", "account")
        _list(
            lambda db, _: [{key: getattr(one, key) for key in fields} for one in pairing.pending(db)], as_json
        )


@command.command()
@PERSON
@click.argument("role", type=click.Choice([*ROLES, "none"]))
def role(person: str, role: str) -> None:
    """Give someone a role. With "none", the config alone decides."""
    from bot.features.people import service

    with _changing() as (db, actor, access):
        service.set_role(db, actor, access, access.find_person(db, person, create=True), role)


@command.command()
@PERSON
def block(person: str, blocked: bool = True) -> None:
    """Ignore someone everywhere."""
    from bot.features.people import service

    with _changing() as (db, actor, access):
        service.block(db, actor, access.find_person(db, person, create=True), blocked)


@command.command()
@PERSON
@click.pass_context
def unblock(ctx: click.Context, person: str) -> None:
    """Stop ignoring someone."""
    ctx.invoke(block, person=person, blocked=False)


@command.command()
@as_json
def rooms(as_json: bool) -> None:
    """List the rooms that are known."""
    from memory.rooms import every

    def read(db: "Connection", access: "Access") -> list[dict[str, Any]]:
        return [msgspec.structs.asdict(room) | {"allowed": access.allows(db, room)} for room in every(db)]

    _list(read, as_json)


@command.command()
@click.argument("address")
@click.option("--allow/--deny", "allowed", default=None, help="Whether Mynah takes part.")
@click.option("--mention-only/--everything", default=None, help="What it answers.")
@click.option("--shared/--no-shared", default=None, help="Whether it may use shared memory there.")
def room(address: str, **switches: bool | None) -> None:
    """Change the room at ADDRESS, such as telegram:-1001234."""
    from bot.features.rooms import service

    channel, _, chat = address.partition(":")
    values = {name: value for name, value in switches.items() if value is not None}
    with _changing() as (db, actor, access):
        if not chat or channel not in access.channels or not values:
            raise click.UsageError(
                "give a configured channel's room, such as telegram:-1001234, and an option"
            )
        service.change_room(db, actor, access, channel, chat, "", **values)


@command.command("audit")
@click.option("--limit", type=click.IntRange(1), default=100, show_default=True)
@as_json
def show_audit(limit: int, as_json: bool) -> None:
    """List the latest admin actions."""
    from memory.identity import audit

    _list(lambda db, _: msgspec.to_builtins(audit.latest(db, limit)), as_json)


def _act_on(wanted: str, operation: Callable[["App", "Principal", "Person"], Awaitable[T]]) -> T:
    from memory.ledger import Ledger, owner_key

    async def run(app: "App") -> T:
        channel, _, user_id = wanted.partition(":")
        # A database restored from a backup may not know someone whose folders are still there.
        has_folders = bool(Ledger(app.home).scope_of(owner_key("person", channel, user_id)))
        person = await app.store.write(app.access.find_person, wanted, create=has_folders)
        return await operation(app, await app.store.read(app.access.operator), person)

    return run_app(run)


@command.command()
@PERSON
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def export(person: str, file: Path) -> None:
    """Write all that is stored about someone to a zip FILE."""
    from bot.features.personal_data import service

    if file.exists():
        raise click.UsageError(f"{file} exists already")
    _act_on(person, partial(service.export, target=file))


@command.command()
@PERSON
@click.confirmation_option(prompt="Erase all that is stored about this person, for good?")
def erase(person: str) -> None:
    """Erase all that is stored about someone."""
    from bot.features.personal_data import service

    print_lines([service.ERASED, *(f"- {line}" for line in _act_on(person, service.erase))])
