"""The `mynah` command. Each module here that is named after a subcommand has its click `command`."""

import gc
import os
import sys
from importlib import import_module
from pkgutil import iter_modules

import click

from agent import telemetry
from bot.errors import CONFIG_EXIT_STATUS, ConfigError
from bot.logs import CONTROLS
from memory.errors import Refusal


class Subcommands(click.Group):
    """Imports only the subcommand that was asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.rstrip("_") for module in iter_modules(__path__) if module.name[0] != "_")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in iter_modules(__path__):
            if module.name.rstrip("_") == cmd_name and module.name[0] != "_":
                command: click.Command = import_module(f"{__name__}.{module.name}").command
                return command
        return None


@click.group("mynah", cls=Subcommands, invoke_without_command=True)
@click.version_option(package_name="mynah-bot", message="%(version)s")
@click.pass_context
def mynah(ctx: click.Context) -> None:
    """An assistant for a family or a team. With no command, chat in the terminal."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(import_module(f"{__name__}.chat").command)


def main() -> None:
    gc.set_threshold(5000, 5, 5)  # fewer small collections than by default, as imports make no garbage
    sys.modules["httpx._main"] = None  # type: ignore[assignment]  # httpx's own CLI would import all of rich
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
