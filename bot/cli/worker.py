"""`mynah worker`."""

import logging
from functools import partial

import click

from bot.cli.home import run_app
from bot.cli.serve import options, run_node


@click.command("worker")
@options
def command(log_json: bool, verbose: bool, probes: tuple[str, int] | None) -> None:
    """Run turns for a cluster, without holding any channel."""
    run_app(
        partial(run_node, serving=False, probes=probes), logging.DEBUG if verbose else logging.INFO, log_json
    )
