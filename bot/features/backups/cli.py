"""`mynah backup` and `mynah restore`."""

import time
from pathlib import Path

import click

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
    from bot.storage import database_url

    home = home_folder()
    if not (home / service.DATABASE).exists() and database_url(Config(home)):
        raise UserError("this home uses PostgreSQL: back it up with pg_dump, and copy the home's folder")
    target = target or home / "backups"
    if target.is_dir() or target.suffix.lower() != ".zip":
        target /= time.strftime("mynah-%Y%m%d-%H%M%S.zip")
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
    made = time.strftime("%Y-%m-%d %H:%M", time.localtime(manifest.created))
    click.echo(f"The backup of {made} is {'whole' if check else f'restored in {home}'}.")
    if aside:
        click.echo(f"What was there before is in {aside}.")
