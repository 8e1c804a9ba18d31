"""`mynah hub`."""

import secrets
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click
import msgspec

from bot.cli.home import run_app
from bot.cli.output import as_json, print_listing, whose
from bot.errors import UserError
from bot.logs import CONTROLS

if TYPE_CHECKING:
    from bot.app import App
    from bot.features.hub.service import Hub

T = TypeVar("T")
NUMBERS = click.IntRange(1, 2**59)


def with_hub(work: Callable[["Hub"], Awaitable[T]], *, own: bool = False) -> T:
    from bot.features.hub.service import Hub

    async def run(app: "App") -> T:
        hub = Hub(app)
        if own and hub.config.url:
            raise UserError("tokens are managed on the install that is the hub")
        return await work(hub)

    return run_app(run)


@click.group("hub")
def command() -> None:
    """Share skills and notes with other installs."""


@command.command()
@click.argument("query", nargs=-1)
@as_json
def search(query: tuple[str, ...], as_json: bool) -> None:
    """Show the summaries that match QUERY, or all."""
    print_listing(msgspec.to_builtins(with_hub(lambda hub: hub.search(" ".join(query), 20))), as_json)


@command.command()
@click.argument("number", type=NUMBERS)
def show(number: int) -> None:
    """Print an item in full."""
    item = with_hub(lambda hub: hub.get(number))
    for line in (*item.text.splitlines(), *(f"File: {path}" for path in item.files)):
        click.echo(line.expandtabs().translate(CONTROLS))


@command.command()
@click.argument("kind", type=click.Choice(["skill", "fact", "note"]))
@click.argument("what")
@whose
def publish(kind: str, what: str, owner: str) -> None:
    """Publish a skill by name, a fact by number, or a text file as a note."""
    from bot.features.facts.service import owner_audience
    from memory.knowledge.hub import Item

    async def run(hub: "Hub") -> str:
        audience = msgspec.structs.replace(await hub.app.store.read(owner_audience, owner), shared=True)
        if kind == "skill":
            return await hub.publish_skill(audience, what)
        if kind == "fact":
            return await hub.publish_fact(audience, NUMBERS(what.lstrip("#")))
        try:
            text = Path(what).read_text(encoding="utf-8-sig").strip()
        except UnicodeError:
            raise UserError(f"{what} is not saved as UTF-8") from None
        return await hub.publish(Item(kind="note", name=Path(what).stem, summary=text, text=text))

    click.echo(with_hub(run))


@command.command()
@click.argument("number", type=NUMBERS)
def withdraw(number: int) -> None:
    """Take an item off the hub."""
    click.echo(with_hub(lambda hub: hub.withdraw(number)))


@command.command()
@click.argument("number", type=NUMBERS)
@click.option("--replace", is_flag=True, help="Overwrite an installed skill of the same name.")
def install(number: int, replace: bool) -> None:
    """Install a skill from the hub, with the checks that any skill from outside gets."""
    from bot.features.skills.service import install_files

    async def run(hub: "Hub") -> Path:
        item = await hub.get(number)
        if item.kind != "skill":
            raise UserError(f"item {number} is not a skill that can be installed")
        files = item.files | {"SKILL.md": item.text.encode()}
        return await install_files(hub.app, item.name, files, f"hub item {number}", replace)

    click.echo(f"Installed in {with_hub(run)}")


@command.group()
def token() -> None:
    """Admit other installs to this one's hub."""


@token.command()
@click.argument("name")
@click.option("--publish", "may_publish", is_flag=True, help="It may also publish.")
@click.option("--days", type=click.IntRange(1, 36_500), help="It expires after this many days.")
def add(name: str, may_publish: bool, days: int | None) -> None:
    """Print a new token for the install called NAME."""
    from bot.features.hub.service import signed
    from memory.knowledge.hub import Token, add_token

    async def run(hub: "Hub") -> str:
        new = Token(secrets.token_hex(12), name, may_publish, days and time.time() + days * 86_400)
        await hub.app.store.write(add_token, new)
        return signed(hub.config.secret, new.id)

    if not name.strip():
        raise click.UsageError("the name is empty")
    click.echo(with_hub(run, own=True))


@token.command("list")
@as_json
def list_tokens(as_json: bool) -> None:
    """List the tokens."""
    from memory.knowledge.hub import all_tokens

    print_listing(
        msgspec.to_builtins(with_hub(lambda hub: hub.app.store.read(all_tokens), own=True)), as_json
    )


@token.command()
@click.argument("name")
def revoke(name: str) -> None:
    """End a token at once. What it published stays."""
    from memory.knowledge import hub as stored

    with_hub(lambda hub: hub.app.store.write(stored.revoke, name), own=True)
