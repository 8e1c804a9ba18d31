"""Opens the port, and loads the web server when the first connection comes."""

import asyncio
import logging
import os
import socket
from importlib import import_module

from bot.app import App
from bot.config import Config
from bot.locks import is_held
from bot.tasks import back_off
from bot.web import intake
from bot.web.config import LOCK, DashboardConfig

log = logging.getLogger(__name__)


async def serve(app: App, config: DashboardConfig) -> None:
    await intake.connect(app)
    with await _listen(config) as listener:
        host, port = listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = config.url or (f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
        app.locks.take(LOCK)
        (app.home / "run" / LOCK).write_text(url)
        log.info("the dashboard and the API are at %s; `mynah dashboard` signs you in", url)
        await _first_connection(listener)
        server = await asyncio.to_thread(import_module, "bot.web.server")
        await server.run(app, config, listener)


def url_of(settings: Config) -> str:
    """Where browsers reach the server; empty while it is not listening."""
    config = settings.section("dashboard", DashboardConfig)
    if config.enabled and config.url:
        return config.url
    lock = settings.home / "run" / LOCK
    return lock.read_text() if is_held(lock) else ""


async def _listen(config: DashboardConfig) -> socket.socket:
    """Says once that the port is busy, and keeps trying."""
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    pauses = back_off(2, 60)
    told = False
    while True:
        try:
            return await asyncio.to_thread(socket.create_server, (config.host, config.port), family=family)
        except OSError as error:
            if not told:
                cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
                line = "the dashboard cannot listen on %s:%d (%s); set host or port under [dashboard]"
                log.warning(line, config.host, config.port, cause)
            told = True
        await asyncio.sleep(next(pauses))


async def _first_connection(listener: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    connected = asyncio.Event()
    loop.add_reader(listener.fileno(), connected.set)
    try:
        await connected.wait()
    finally:
        loop.remove_reader(listener.fileno())
