"""`mynah chat`."""

import sys
from typing import TYPE_CHECKING

import click

from bot.cli.home import run_app

if TYPE_CHECKING:
    from bot.app import App


@click.command("chat")
def command() -> None:
    """Chat in the terminal. Piped input is one message a line."""

    async def chat(app: "App") -> bool:
        from bot.cli.console import Console

        at_a_terminal = sys.stdin.isatty() and sys.stdout.isatty()
        console = await Console.open(app, screen=at_a_terminal, background=at_a_terminal)
        await (console.converse() if at_a_terminal else console.follow_pipe())
        return console.terminal.failed and not at_a_terminal

    sys.exit(int(run_app(chat)))
