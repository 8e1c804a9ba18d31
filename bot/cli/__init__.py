"""The `mynah` command: its own subcommands, and those in each feature's and plugin's `cli.py`."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from types import ModuleType

import click

from agent import telemetry
from bot.errors import CONFIG_EXIT_STATUS, ConfigError
from bot.logs import CONTROLS
from memory.errors import Refusal

# With the module of this package that declares each.
OWN = {"ask": "chat", "chat": "chat", "completion": "completion", "serve": "serve", "worker": "serve"}


class Subcommands(click.Group):
    """Imports only what it must to find the subcommand."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        with suppress(ConfigError):  # help works with a broken config
            for command in _of_extensions(ctx):
                self.commands.setdefault(command.name or "", command)
        return sorted({*OWN, *self.commands})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in OWN:
            declared = _declared_in(import_module(f"{__name__}.{OWN[cmd_name]}"))
        else:
            declared = _of_extensions(ctx, cmd_name)
        found = (command for command in declared if command.name == cmd_name)
        return self.commands.get(cmd_name) or next(found, None)


def _of_extensions(ctx: click.Context, likely: str = "") -> Iterator[click.Command]:
    """Those of the feature called `likely` come first, and the plugins' last."""
    from bot import plugins
    from bot.config import Config, home_folder

    for feature in sorted(plugins.features("cli"), key=lambda feature: feature.name != likely):
        yield from _declared_in(feature.part("cli"))
    for plugin in plugins.plugins(Config(home_folder())):
        ctx.meta["plugins"] = [plugin]  # the last is the one whose command runs; `open_home` makes its tables
        yield from _declared_in(plugin.part("cli"))


def _declared_in(module: ModuleType) -> Iterator[click.Command]:
    """The module's commands and groups, without the subcommands of those groups."""
    commands = [value for value in vars(module).values() if isinstance(value, click.Command)]
    nested = [child for command in commands for child in getattr(command, "commands", {}).values()]
    return (command for command in commands if command not in nested)


@click.group("mynah", cls=Subcommands, invoke_without_command=True)
@click.version_option(package_name="mynah-bot", message="%(version)s")
@click.pass_context
def mynah(ctx: click.Context) -> None:
    """An assistant for a family or a team. With no command, chat in the terminal."""
    _export_proxies()
    if ctx.invoked_subcommand is None:
        ctx.invoke(import_module(f"{__name__}.chat").chat)


def _export_proxies() -> None:
    """A service has no shell to export from, and libraries and child processes do not read .env."""
    from bot.config import files, home_folder
    from proxies import settings

    path, saved = home_folder() / ".env", {}
    with suppress(ConfigError):  # a command that needs the file says what is wrong with it
        saved = files.parse_env(files.read_text(path), path)
    try:
        settings.export(saved)
    except settings.BadProxy as error:
        raise ConfigError(str(error)) from None


def main() -> None:
    gc.set_threshold(5000, 5, 5)  # fewer small collections than by default, as imports make no garbage
    os.umask(0o077)
    telemetry.switch_off()
    try:
        sys.exit(mynah.main(prog_name="mynah", standalone_mode=False))
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    except ConfigError as error:
        _fail(str(error), CONFIG_EXIT_STATUS)
    except (Refusal, OSError) as error:
        _fail(str(error), 1)


def _fail(reason: str, status: int) -> None:
    click.echo(f"mynah: {reason.translate(CONTROLS)}", err=True)
    sys.exit(status)
