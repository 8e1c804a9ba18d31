"""`mynah limits`."""

from typing import TYPE_CHECKING

import click

from bot.cli.home import as_operator, run_app
from bot.cli.output import as_json, print_lines, print_listing

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from bot.app import App


@click.group("limits")
def command() -> None:
    """Set house rules, a person's tools, and oversight of a child."""


@command.command("rules")
@as_json
def list_rules(as_json: bool) -> None:
    """List the house rules for children."""
    from bot.features.limits import rules

    with as_operator() as (db, _):
        known = [{"id": one.id, "rule": one.rule} for one in rules.listed(db)]
    print_listing(known, as_json)


@command.command("add-rule")
@click.argument("text", nargs=-1, required=True)
def add_rule(text: tuple[str, ...]) -> None:
    """Add a house rule."""
    from bot.features.limits import rules

    with as_operator() as (db, actor):
        done = rules.add(db, actor, " ".join(text))
    print_lines([done])


@command.command("remove-rule")
@click.argument("number", type=int)
def remove_rule(number: int) -> None:
    """Remove a house rule."""
    from bot.features.limits import rules

    with as_operator() as (db, actor):
        done = rules.remove(db, actor, number)
    print_lines([done])


@command.command()
@click.argument("person")
@click.argument("action", type=click.Choice(["allow", "deny", "reset"]), required=False)
@click.argument("names", nargs=-1)
def tools(person: str, action: str | None, names: tuple[str, ...]) -> None:
    """Show or change someone's tools. NAMES are groups, tools, patterns or /commands."""
    from bot.features.limits import permissions

    def answer(db: "Connection", app: "App") -> str:
        found = app.access.find_person(db, person)
        if not action:
            return permissions.describe(found)
        return permissions.change(db, app.access.operator(db), app, found, action, " ".join(names))

    async def run(app: "App") -> str:
        return await app.store.write(answer, app)

    print_lines([run_app(run)])


@command.command("oversight")
@click.argument("person")
@click.argument("state", type=click.Choice(["on", "off"]), required=False)
def oversee(person: str, state: str | None) -> None:
    """Show or change whether admins can read, in chat, what a child writes. The child is told."""
    from bot.access import Access
    from bot.cli.home import open_home
    from bot.features.limits import oversight

    with open_home() as (config, store), store.writing() as db:
        access = Access.of(config)
        found = access.find_person(db, person)
        done = (
            oversight.change(db, access.operator(db), found, state == "on")
            if state
            else oversight.describe(db, found)
        )
    print_lines([done])
