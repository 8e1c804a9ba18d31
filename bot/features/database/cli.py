"""`mynah db`."""

import logging

import click

from bot import logs
from bot.cli.home import database_errors
from bot.config import Config, home_folder


@click.group("db")
def command() -> None:
    """Change the database."""


@command.command()
@click.option("--replace", is_flag=True, help="Move what that database holds now to the home's backups/.")
def move(replace: bool) -> None:
    """Copy mynah.db into the empty PostgreSQL database that `database.url` names, and verify the copy."""
    from bot.features.database import service
    from memory.sqlite import files

    config = Config(home_folder())
    kept = config.home / files.MOVED
    if kept.exists() and not (config.home / files.NAME).exists():
        click.echo(f"The move is already complete. The old database is {kept}.")
        return
    with database_errors():
        done = service.move(config, replace=replace)
    total, messages = sum(done.rows.values()), done.rows["messages"]
    click.echo(f"Moved and verified {total:,} rows, {messages:,} of them messages.")
    click.echo(f"The old database is now {kept}. Delete it once all is well.")
    if done.replaced:
        click.echo(f"What PostgreSQL held before is in {done.replaced}.")


@command.command()
def accept() -> None:
    """Go on with a database that Mynah refuses as empty, or as another home's.

    Nobody gets another person's files: each folder stays its owner's, or is moved to backups/.
    """
    from bot.storage import alone_in, open_store

    config = Config(home_folder())
    logs.configure(config.secrets.redact, logging.WARNING)
    config.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with alone_in(config.home), database_errors():
        open_store(config, accepting=True).close()
    click.echo(f"The database now belongs to {config.home}.")
