"""How subcommands open the home. Nothing heavy is imported until one does, so that `--help` is quick."""

import gc
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import click

from bot import logs
from bot.config import Config, home_folder
from bot.errors import ConfigError, DatabaseUnusable, UserError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from bot.access import Principal
    from bot.app import App
    from memory.store import Store

T = TypeVar("T")


def run_app(
    work: Callable[["App"], Awaitable[T]], log_level: int = logging.WARNING, log_json: bool = False
) -> T:
    """Run `work` with the whole app, which takes no turns unless `work` starts it."""
    _load_app()
    import uvloop

    from agent.models.types import ModelConfigError, ModelError
    from bot.app import App

    async def run() -> T:
        async with App.open(config) as app:
            gc.freeze()  # what exists by now lives as long as the process
            return await work(app)

    config = Config(home_folder())
    logs.configure(config.secrets.redact, log_level, log_json)
    try:
        with database_errors():
            return uvloop.run(run())
    except ModelConfigError as error:
        raise ConfigError(config.secrets.redact(str(error))) from None
    except ModelError as error:
        raise UserError(config.secrets.redact(str(error))) from None


def _load_app() -> None:
    from concurrent.futures import ThreadPoolExecutor

    from bot import plugins
    from proxies.certificates import import_aiohttp

    gc.disable()  # imports make next to no garbage, and looking for it would take a tenth of the start
    with ThreadPoolExecutor(1) as beside:
        certificates = beside.submit(import_aiohttp())
        plugins.features_in_order()
    certificates.result()
    gc.freeze()
    gc.enable()


@contextmanager
def open_home() -> Iterator[tuple[Config, "Store"]]:
    """For a subcommand that needs only the config and the store."""
    from bot.storage import open_store, prepare_tables

    config = Config(home_folder())
    logs.configure(config.secrets.redact, logging.WARNING)
    with database_errors(), open_store(config) as store:
        if context := click.get_current_context(silent=True):
            prepare_tables(store, context.meta.get("plugins", ()))
        yield config, store


@contextmanager
def as_operator() -> Iterator[tuple["Connection", "Principal"]]:
    """One write transaction, and the actor for the operations in it."""
    from bot.access import Access

    with open_home() as (config, store), store.writing() as db:
        yield db, Access.of(config).operator(db)


@contextmanager
def database_errors() -> Iterator[None]:
    from memory.errors import cause_of
    from memory.migrations import FormatError
    from memory.reports.damage import DATABASE_ERRORS

    try:
        yield
    except FormatError as error:
        raise ConfigError(str(error)) from None
    except DATABASE_ERRORS as error:
        raise DatabaseUnusable(cause_of(error)) from None
