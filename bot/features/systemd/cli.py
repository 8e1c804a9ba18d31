"""`mynah service`."""

import os
import pwd
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from bot.config import Config, home_folder
from bot.errors import UserError
from bot.locks import is_held

TEMPLATE = Path(__file__).with_name("mynah.service")
UNIT = "mynah.service"
ROOT_ID = 0

for_user = click.option(
    "--user", metavar="NAME", help="Whom it runs as, when root installs it. Default: you."
)
in_folder = click.option(
    "--unit-folder", type=click.Path(path_type=Path), default="/etc/systemd/system", show_default=True
)


@click.group("service")
def command() -> None:
    """Keep `mynah serve` running under systemd."""


@command.command("print")
@for_user
def print_(user: str | None) -> None:
    """Print the unit that `install` would write."""
    click.echo(_unit(*_places(user)), nl=False)


@command.command()
@for_user
@in_folder
def install(user: str | None, unit_folder: Path) -> None:
    """Install the unit, start it now, and start it at each boot. It uses sudo unless you are root."""
    name, home, cache = _places(user)
    if pwd.getpwnam(name).pw_uid == ROOT_ID:
        raise UserError(
            "Mynah should not run as root: run this as its user, without sudo, or give --user NAME"
        )
    if not home.is_dir() or home.owner() != name:
        raise UserError(f"{name} has no Mynah home at {home}; run `mynah setup` as that user first")
    Config(home)
    target = unit_folder / UNIT
    if os.geteuid() and not target.exists() and is_held(home / "run/serve"):
        raise UserError("`mynah serve` is already running; stop it, so that the service can take over")
    _require_systemd()
    # As that user, so that they own it. The unit can write only to folders that exist.
    subprocess.run(["mkdir", "-p", cache], check=True, user=None if os.geteuid() else name)
    with tempfile.NamedTemporaryFile("w", suffix=".service") as file:
        file.write(_unit(name, home, cache))
        file.flush()
        _as_root("install", "--backup", "--compare", "--mode=644", file.name, str(target))
    _as_root("systemctl", "daemon-reload")
    _as_root("systemctl", "enable", UNIT)
    _as_root("systemctl", "restart", UNIT)
    click.echo(f"Mynah is running. It reads its keys from {home / '.env'}, not from your shell.")
    click.echo("`mynah status` shows how it is doing, and `journalctl -u mynah` has its log.")


@command.command()
@in_folder
def uninstall(unit_folder: Path) -> None:
    """Stop the service and remove its unit. The home stays."""
    _require_systemd()
    _as_root("systemctl", "disable", "--now", UNIT)
    _as_root("rm", str(unit_folder / UNIT))
    _as_root("systemctl", "daemon-reload")


def _places(user: str | None) -> tuple[str, Path, Path]:
    """The user's name, Mynah's home, and the folder of the downloaded models."""
    try:
        account = pwd.getpwnam(user) if user else pwd.getpwuid(os.geteuid())
    except KeyError:
        raise UserError(f"there is no user {user or os.geteuid()}") from None
    if account.pw_uid == os.geteuid():
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return account.pw_name, home_folder(), cache.absolute() / "mynah"
    home = home_folder() if os.environ.get("MYNAH_HOME") else Path(account.pw_dir, ".mynah")
    return account.pw_name, home, Path(account.pw_dir, ".cache", "mynah")


def _unit(user: str, home: Path, cache: Path) -> str:
    paths = f"{home}{cache}{sys.executable}"
    if not paths.isprintable() or set(paths) & set("\"'\\"):
        raise UserError("systemd cannot use a path that holds a quote, a backslash or a control character")
    variables = {"MYNAH_HOME": home, "XDG_CACHE_HOME": cache.parent, "HF_HOME": cache / "huggingface"}
    values = {
        "user": user,
        "environment": " ".join(f'"{name}={value}"' for name, value in variables.items()),
        "folder": str(home),
        "python": f'"{sys.executable}"',
        "writable": f'"{home}" "{cache}"',
    }
    return TEMPLATE.read_text().format_map({key: value.replace("%", "%%") for key, value in values.items()})


def _require_systemd() -> None:
    if not shutil.which("systemctl"):
        raise UserError("this machine has no systemd; docs/deploy.md shows how to use Docker instead")


def _as_root(*arguments: str) -> None:
    line = ["sudo", *arguments] if os.geteuid() else list(arguments)
    click.echo(f"$ {shlex.join(line)}")
    if subprocess.run(line).returncode:
        raise UserError(f"`{shlex.join(line)}` failed; `journalctl -u mynah` and `mynah doctor` may tell why")
