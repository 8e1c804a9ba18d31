"""`mynah chat` and `mynah ask`: the terminal as a channel."""

import logging
import sys
from typing import TYPE_CHECKING

import click

from bot.cli.home import run_app
from memory import text_files

if TYPE_CHECKING:
    from bot.app import App


@click.command()
def chat() -> None:
    """Chat in the terminal. Piped input is one message a line."""

    async def converse(app: "App") -> bool:
        from bot.cli.console import Console

        at_a_terminal = sys.stdin.isatty() and sys.stdout.isatty()
        console = await Console.open(app, screen=at_a_terminal, background=at_a_terminal)
        await (console.converse() if at_a_terminal else console.follow_pipe())
        return console.terminal.failed and not at_a_terminal

    sys.exit(int(run_app(converse)))


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("text", nargs=-1, required=True)
def ask(text: tuple[str, ...]) -> None:
    """Take one turn as the operator, and print only the reply. `-` reads the text from stdin."""
    try:
        message = text_files.decode(sys.stdin.buffer.read(), "replace") if text == ("-",) else " ".join(text)
    except UnicodeError:
        raise click.UsageError("the input is not text") from None
    if not message.strip():
        raise click.UsageError("the message is empty")

    async def answer(app: "App") -> int:
        from bot.cli.console import Console

        app.sessions.attended = False
        console = await Console.open(app, screen=False, background=False)
        await console.say(message)
        return 130 if console.interrupted else int(console.terminal.failed)

    sys.exit(run_app(answer, logging.ERROR))
