"""`mynah hub`."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click
import msgspec

from bot.cli.home import run_app
from bot.cli.output import as_json, print_lines, print_listing, whose
from bot.errors import UserError
from memory import text_files

if TYPE_CHECKING:  # slow to import
    from bot.access import Principal
    from bot.app import App
    from bot.features.hub.service import Hub

T = TypeVar("T")
NUMBERS = click.IntRange(1, 2**59)


def with_hub(work: Callable[["Hub", "Principal"], Awaitable[T]]) -> T:
    from bot.features.hub.service import Hub

    async def run(app: "App") -> T:
        return await work(Hub(app), await app.store.read(app.access.operator))

    return run_app(run)


@click.group("hub")
def command() -> None:
    """Share skills and notes with other installs."""


@command.command()
@click.argument("query", nargs=-1)
@as_json
def search(query: tuple[str, ...], as_json: bool) -> None:
    """Show the summaries that match QUERY, or all."""
    print_listing(msgspec.to_builtins(with_hub(lambda hub, _: hub.search(" ".join(query)))), as_json)


@command.command()
@click.argument("number", type=NUMBERS)
def show(number: int) -> None:
    """Print an item in full."""
    item = with_hub(lambda hub, _: hub.get(number))
    print_lines([*item.text.expandtabs().splitlines(), *(f"File: {path}" for path in item.files)])


@command.command()
@click.argument("kind", type=click.Choice(["skill", "fact", "note"]))
@click.argument("what")
@whose
def publish(kind: str, what: str, owner: str) -> None:
    """Publish a skill by name, a fact by number, or a text file as a note."""
    from bot.features.facts.service import owner_audience
    from memory.knowledge.hub import Item

    async def run(hub: "Hub", operator: "Principal") -> str:
        audience = msgspec.structs.replace(await hub.store.read(owner_audience, owner), shared=True)
        actor = msgspec.structs.replace(operator, audience=audience)
        if kind == "skill":
            return await hub.publish_skill(actor, what)
        if kind == "fact":
            return await hub.publish_fact(actor, NUMBERS(what.lstrip("#")))
        try:
            text = text_files.read_text(Path(what)).strip()
        except UnicodeError:
            raise UserError(f"{what} is not a text file") from None
        return await hub.publish(actor, Item(kind="note", name=Path(what).stem, summary=text, text=text))

    click.echo(with_hub(run))


@command.command()
@click.argument("number", type=NUMBERS)
def withdraw(number: int) -> None:
    """Take an item off the hub."""
    click.echo(with_hub(lambda hub, actor: hub.withdraw(actor, number)))


@command.command()
@click.argument("number", type=NUMBERS)
@click.option("--replace", is_flag=True, help="Overwrite an installed skill of the same name.")
def install(number: int, replace: bool) -> None:
    """Install a skill from the hub, with the checks that any skill from outside gets."""
    click.echo(f"Installed in {with_hub(lambda hub, _: hub.install(number, replace))}")


@command.group()
def token() -> None:
    """Admit other installs to this one's hub."""


@token.command()
@click.argument("name")
@click.option("--publish", "may_publish", is_flag=True, help="It may also publish.")
@click.option("--days", type=click.IntRange(1, 36_500), help="It expires after this many days.")
def add(name: str, may_publish: bool, days: int | None) -> None:
    """Print a new token for the install called NAME."""
    click.echo(with_hub(lambda hub, actor: hub.store.write(hub.add_token, actor, name, may_publish, days)))


@token.command("list")
@as_json
def list_tokens(as_json: bool) -> None:
    """List the tokens that are valid."""
    rows = [
        {"id": t.id, "name": t.name, "may_publish": t.kind == "hub-publish", "expires": t.expires}
        for t in with_hub(lambda hub, actor: hub.store.read(hub.list_tokens, actor))
    ]
    print_listing(rows, as_json)


@token.command()
@click.argument("name")
def revoke(name: str) -> None:
    """End a token at once. What it published stays."""
    with_hub(lambda hub, actor: hub.store.write(hub.revoke_token, actor, name))
