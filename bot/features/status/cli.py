"""`mynah status`."""

import sys

import click

from bot.cli.home import open_home
from bot.cli.output import print_json, print_lines
from bot.config import Config, home_folder
from bot.errors import DatabaseUnusable


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
def command(as_json: bool) -> None:
    """Show whether Mynah is serving, what is wrong, and what waits. A fault exits with 1."""
    from bot.features.status import summary

    try:
        with open_home() as (config, store):
            status = summary.status(config, store)
    except (DatabaseUnusable, OSError) as error:
        status = summary.status(Config(home_folder()), None, getattr(error, "cause", str(error)))
    if as_json:
        print_json(status)
    else:
        print_lines(f"{name:9} {text}" for name, text in summary.lines(status))
    sys.exit(0 if status["healthy"] else 1)
