"""`mynah backup` and `mynah restore`."""

import time
from pathlib import Path

import click

from bot.cli.home import database_errors
from bot.config import Config, home_folder
from bot.errors import UserError
from bot.logs import CONTROLS


@click.command("backup")
@click.argument("target", required=False, type=click.Path(path_type=Path))
def backup(target: Path | None) -> None:
    """Save the whole home, secrets included, as a checked zip file. Mynah can keep running.

    TARGET is a new file ending in .zip, or a folder. The default is the home's backups/. The file's path is
    printed.
    """
    from bot.features.backups import service

    home = home_folder()
    target = target or home / "backups"
    if target.is_dir() or target.suffix.lower() != ".zip":
        target /= time.strftime("mynah-%Y%m%d-%H%M%S.zip")
    with database_errors():
        service.create(home, target, lambda text: click.echo(f"mynah: {text.translate(CONTROLS)}", err=True))
    click.echo(target)


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Move what the home holds now to its backups/ folder.")
@click.option("--check", is_flag=True, help="Only check that FILE is whole.")
def restore(file: Path, replace: bool, check: bool) -> None:
    """Bring back a home from a FILE that `mynah backup` made."""
    from bot.features.backups import service

    home = home_folder()
    manifest, aside = (service.verify(file, home), None) if check else service.restore(file, home, replace)
    if manifest.postgres and not check:
        aside = _load_into_postgres(home, replace, aside) or aside
    made = time.strftime("%Y-%m-%d %H:%M", time.localtime(manifest.created))
    click.echo(f"The backup of {made} is {'whole' if check else f'restored in {home}'}.")
    if aside:
        click.echo(f"What was there before is in {aside}.")


def _load_into_postgres(home: Path, replace: bool, aside: Path | None) -> Path | None:
    from bot.features.database import service as database

    try:
        with database_errors():
            return database.move(Config(home), replace=replace, keep_file=False, aside=aside).replaced
    except UserError as error:
        raise UserError(
            f"the home is restored, but its mynah.db is not in PostgreSQL yet: {error}. "
            "Finish with `mynah db move`, or use SQLite by setting no `url` under [database]"
        ) from None
