"""`mynah db`."""

import logging

import click

from bot import logs
from bot.cli.home import database_errors
from bot.config import Config, home_folder
from bot.errors import UserError


@click.group("db")
def command() -> None:
    """Change the database."""


@command.command()
def move() -> None:
    """Copy mynah.db into the empty PostgreSQL database that `database.url` names, and verify the copy."""
    from bot.recovery import matching
    from bot.storage import alone_in, database_url, open_postgres
    from memory.sqlite.files import MOVED
    from memory.store import Store

    config = Config(home_folder())
    path = config.home / "mynah.db"
    kept = config.home / MOVED
    if not (url := database_url(config)):
        raise UserError(f"first set `url` under [database] in {config.path}")
    if kept.exists() and not path.exists():
        click.echo(f"The move is already complete. The old database is {kept}.")
        return
    if not path.exists():
        raise UserError(f"there is no {path} to move")
    with alone_in(config.home):
        with database_errors(), Store.open(path) as source, open_postgres(url) as target:
            from memory.postgres import moving

            with target.reading() as db:
                is_first_move = not matching.position_in(db)
            if is_first_move:
                matching.match(config, source)
            with source.writing() as old, target.writing() as new:
                counts = moving.copy(old, new)
        path.rename(kept)
    click.echo(f"Moved and verified {sum(counts.values()):,} rows, {counts['messages']:,} of them messages.")
    click.echo(f"The old database is now {kept}. Delete it once all is well.")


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
