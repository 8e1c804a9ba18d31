"""`mynah serve` and `mynah worker`."""

import asyncio
import logging
import signal
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import click

from bot.cli.home import run_app
from bot.errors import UserError

if TYPE_CHECKING:
    from bot.app import App

log = logging.getLogger(__name__)


def options(function: Callable[..., None]) -> Callable[..., None]:
    probes = "In a cluster, answer /healthz and /readyz at this address."
    for option in (
        click.option("--probes", type=(str, click.IntRange(1, 65535)), metavar="HOST PORT", help=probes),
        click.option("--verbose", is_flag=True, help="Log more."),
        click.option("--log-json", is_flag=True, help="Write each log line as a JSON object."),
    ):
        function = option(function)
    return function


@click.command("serve")
@options
def command(log_json: bool, verbose: bool, probes: tuple[str, int] | None) -> None:
    """Run all configured channels and the scheduler."""
    run_app(partial(serve, probes=probes), logging.DEBUG if verbose else logging.INFO, log_json)


@click.command()
@options
def worker(log_json: bool, verbose: bool, probes: tuple[str, int] | None) -> None:
    """Run turns for a cluster, without holding any channel."""
    level = logging.DEBUG if verbose else logging.INFO
    run_app(partial(run_node, serving=False, probes=probes), level, log_json)


async def serve(app: "App", probes: tuple[str, int] | None = None) -> None:
    if app.clustered or probes:
        return await run_node(app, serving=True, probes=probes)
    if not app.locks.take("serve"):
        raise UserError(f"another `mynah serve` is already running on {app.home}")
    stopping = _begin(app)
    for channel in [app.config.connect(name) for name in app.config.channels]:
        app.connect(channel)
    await app.start(
        takes_turn=lambda source, lane: source != "terminal",
        delivers=lambda address: True,
        services=app.services,
    )
    await stopping
    log.info("stopping")
    return None


async def run_node(app: "App", *, serving: bool, probes: tuple[str, int] | None) -> None:
    if not app.clustered:
        raise UserError(f"this is for a cluster: set `url` under [database] in {app.config.path}")
    from bot.cluster.node import Node

    stopping, node = _begin(app), Node(app, serving=serving)
    if probes:
        from bot.cluster.probes import serve_probes

        await serve_probes(node, *probes)
    async with node.running() as staying:
        ended, _ = await asyncio.wait([stopping, staying], return_when=asyncio.FIRST_COMPLETED)
        log.info("stopping")
    await ended.pop()


def _begin(app: "App") -> asyncio.Task[object]:
    """The task ends when the process is asked to stop."""
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    app.models.check()
    log.info("the model is %s", app.models.main.label)
    if not app.config.channels:
        log.warning("no channel is configured; `mynah setup` adds one")
    app.tasks.spawn(app.models.prepare(log.info))
    return app.tasks.spawn(stopping.wait())
