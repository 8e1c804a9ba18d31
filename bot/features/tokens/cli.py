"""`mynah tokens`."""

import click

from bot.cli.home import as_operator, open_home
from bot.cli.output import as_json, print_listing


@click.group("tokens")
def command() -> None:
    """Make, list and revoke tokens for the HTTP API."""


@command.command()
@click.argument("person", default="terminal:operator")
@click.option("--name", default="", help="What it is for.")
@click.option("--days", type=click.IntRange(1, 36_500), help="Let it expire; by default it does not.")
@click.option("--metrics", is_flag=True, help="Let it read /metrics, and nothing else.")
def add(person: str, name: str, days: int | None, metrics: bool) -> None:
    """Print a new token that acts as PERSON: a number, a name, or an account. By default, the operator."""
    from bot.access import Access
    from bot.features.tokens import service

    with open_home() as (config, store), store.writing() as db:
        access = Access.of(config)
        owner = access.find_person(db, person, create=True)
        secret = service.add(db, access.operator(db), owner, "metrics" if metrics else "api", name, days)
    click.echo(secret)
    click.echo("Keep it now: it cannot be shown again.", err=True)


@command.command("list")
@as_json
def list_tokens(as_json: bool) -> None:
    """List the tokens that are valid."""
    from bot.features.tokens import service
    from memory import people

    with open_home() as (_, store), store.reading() as db:
        rows = [
            {"id": token.id, "person": people.get(db, token.scope).name}
            | {key: getattr(token, key) for key in ("name", "kind", "created", "expires")}
            for token in service.listed(db)
        ]
    print_listing(rows, as_json)


@command.command()
@click.argument("number", type=click.IntRange(1, 2**62))
def revoke(number: int) -> None:
    """End the token with this NUMBER at once."""
    from bot.features.tokens import service

    with as_operator() as (db, actor):
        service.revoke(db, actor, number)
