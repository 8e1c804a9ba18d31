"""`mynah dashboard`."""

import os
import sys

import click

from bot.cli.home import open_home
from bot.errors import UserError
from bot.locks import is_held

CODE_MINUTES = 10


@click.command("dashboard")
@click.option("--no-open", is_flag=True, help="Only print the link.")
@click.option("--sign-out", is_flag=True, help="Sign every browser out instead.")
def command(no_open: bool, sign_out: bool) -> None:
    """Open the dashboard of a running `mynah serve`, with a link that signs you in once."""
    from bot.web.config import LOCK
    from memory.identity import tokens
    from memory.scopes import OPERATOR

    with open_home() as (config, store), store.writing() as db:
        if sign_out:
            for token in tokens.listed(db, "session", "code"):
                tokens.revoke(db, token.id)
            click.echo("Every browser is signed out.")
            return
        # The address comes from the server itself, so that the code never goes to another program's port.
        if not is_held(config.home / "run" / LOCK):
            raise UserError(
                "the dashboard is off, still starting, or without its port; see the log of `mynah serve`"
                if is_held(config.home / "run/serve")
                else "the dashboard is part of `mynah serve`, which is not running; start that first"
            )
        code = tokens.issue(db, OPERATOR, "code", lifetime=CODE_MINUTES * 60)
        link = f"{(config.home / 'run' / LOCK).read_text()}/sign-in#{code}"
    click.echo(link)
    click.echo(f"That link works once, within {CODE_MINUTES} minutes.", err=True)
    if not no_open and (sys.platform == "darwin" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}):
        click.launch(link)
