"""`mynah mcp`."""

import click

from bot.cli.home import run_app


@click.group("mcp")
def command() -> None:
    """Offer memory and skills to other tools."""


@command.command()
@click.option("--person", help="Whose, by number, name or account. By default, the operator's.")
@click.option("--write", is_flag=True, help="Let the client save facts too.")
def serve(person: str | None, write: bool) -> None:
    """Speak MCP on stdin and stdout, with one person's memory and skills."""
    from bot.features.mcp_server import service

    run_app(lambda app: service.serve(app, person, write))
