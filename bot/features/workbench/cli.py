"""`mynah sandbox`."""

import asyncio

import click

from bot.config import Config, home_folder


@click.group("sandbox")
def command() -> None:
    """Equip the sandbox."""


@command.command()
def install() -> None:
    """Give every sandbox pandas, matplotlib, Pillow, and writers for Word, Excel, PowerPoint and PDF."""
    from agent.sandbox import SandboxConfig
    from bot.features.workbench import service

    folder = asyncio.run(service.install(Config(home_folder()).section("sandbox", SandboxConfig), click.echo))
    click.echo(f"They are in {folder}. Every sandbox has them from its next command on.")
