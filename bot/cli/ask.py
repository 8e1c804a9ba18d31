"""`mynah ask`."""

import logging
import sys
from typing import TYPE_CHECKING

import click

from bot.cli.home import run_app

if TYPE_CHECKING:
    from bot.app import App


@click.command("ask", context_settings={"ignore_unknown_options": True})
@click.argument("text", nargs=-1, required=True)
def command(text: tuple[str, ...]) -> None:
    """Take one turn as the operator, and print only the reply. `-` reads the text from stdin."""
    message = (
        sys.stdin.buffer.read().decode("utf-8-sig", errors="replace") if text == ("-",) else " ".join(text)
    )
    if not message.strip():
        raise click.UsageError("the message is empty")

    async def ask(app: "App") -> int:
        from bot.cli.console import Console

        app.sessions.attended = False
        console = await Console.open(app, screen=False, background=False)
        await console.say(message)
        return 130 if console.interrupted else int(console.terminal.failed)

    sys.exit(run_app(ask, logging.ERROR))
