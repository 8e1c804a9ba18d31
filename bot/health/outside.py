"""Looks at a home from a process of its own, even if the database cannot be opened."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from bot.config import Config
from bot.health import report
from bot.health.types import Subject
from bot.storage import open_store
from memory.reports.damage import DATABASE_ERRORS, DamageScan, cause_of
from memory.store import Store


def subject_of(config: Config, store: Store | None, store_error: str = "") -> Subject:
    serving, published = report.server_state(config.home)
    scan = DamageScan.of(store.engine) if store else None
    return Subject(config, store, published, serving, time.time(), scan, store_error)


@contextmanager
def open_subject(config: Config) -> Iterator[Subject]:
    with ExitStack() as stack:
        try:
            store = stack.enter_context(open_store(config))
        except (*DATABASE_ERRORS, OSError) as error:
            subject = subject_of(config, None, f"It cannot be opened: {cause_of(error)}")
        else:
            subject = subject_of(config, store)
        yield subject
