"""`mynah restore`."""

import time
from pathlib import Path

import click

from bot.config import home_folder


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Move what the home holds now to its backups/ folder.")
@click.option("--check", is_flag=True, help="Only check that FILE is whole.")
def command(file: Path, replace: bool, check: bool) -> None:
    """Bring back a home from a FILE that `mynah backup` made."""
    from bot.operating import backups

    home = home_folder()
    manifest, aside = (backups.verify(file, home), None) if check else backups.restore(file, home, replace)
    made = time.strftime("%Y-%m-%d %H:%M", time.localtime(manifest.created))
    click.echo(f"The backup of {made} is {'whole' if check else f'restored in {home}'}.")
    if aside:
        click.echo(f"What was there before is in {aside}.")
