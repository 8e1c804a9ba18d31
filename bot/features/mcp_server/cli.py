"""`mynah mcp`."""

from typing import TYPE_CHECKING

import click

from bot.cli.home import run_app

if TYPE_CHECKING:
    from bot.app import App


@click.group("mcp")
def command() -> None:
    """Offer memory and skills to other tools."""


@command.command()
@click.option("--person", help="Whose, by number, name or account. By default, the operator's.")
@click.option("--write", is_flag=True, help="Let the client save facts too.")
def serve(person: str | None, write: bool) -> None:
    """Speak MCP on stdin and stdout, with one person's memory and skills."""

    async def run(app: "App") -> None:
        from bot.features.mcp_server import service

        await service.serve(app, person, write)

    run_app(run)
