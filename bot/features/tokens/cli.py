"""`mynah tokens`."""

import click

from bot.cli.home import open_home
from bot.cli.output import as_json, print_listing
from bot.errors import UserError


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
    from agent.tool_calls import storable
    from bot.access import Access
    from memory.identity import audit, tokens
    from memory.scopes import OPERATOR

    with open_home() as (config, store), store.writing() as db:
        owner = Access(config.channels).find_person(db, person, create=True)
        if owner.role is None:
            raise UserError(f"{person} has no access; give them a role first, with `mynah people role`")
        label, lifetime = storable(name)[:100], days and days * 86_400
        secret = tokens.issue(db, owner.account.scope, "metrics" if metrics else "api", label, lifetime)
        audit.record(db, OPERATOR, "token", f"added for person {owner.id}")
    click.echo(secret)
    click.echo("Keep it now: it cannot be shown again.", err=True)


@command.command("list")
@as_json
def list_tokens(as_json: bool) -> None:
    """List the tokens that are valid."""
    from memory import people
    from memory.identity import tokens

    with open_home() as (_, store), store.reading() as db:
        rows = [
            {"id": token.id, "person": people.get(db, token.scope).name}
            | {key: getattr(token, key) for key in ("name", "kind", "created", "expires")}
            for token in tokens.listed(db, "api", "metrics")
        ]
    print_listing(rows, as_json)


@command.command()
@click.argument("number", type=click.IntRange(1, 2**62))
def revoke(number: int) -> None:
    """End the token with this NUMBER at once."""
    from memory.identity import audit, tokens
    from memory.scopes import OPERATOR

    with open_home() as (_, store), store.writing() as db:
        if not tokens.revoke(db, number):
            raise UserError(f"there is no token {number}; `mynah tokens list` shows them")
        audit.record(db, OPERATOR, "token", f"revoked {number}")
