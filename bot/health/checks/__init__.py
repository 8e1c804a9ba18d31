"""The live checks. Each only reads, and none calls a model."""

import asyncio
import logging
from collections.abc import Awaitable

from msgspec.structs import replace

from bot.health.checks import process, queues, storage
from bot.health.types import CheckResult, Subject
from i18n import english
from memory.errors import cause_of
from memory.reports.damage import DATABASE_ERRORS

log = logging.getLogger(__name__)
TIMEOUT = 10  # seconds

CHECKS = {
    "process": process.check_process,
    "database": storage.check_database,
    "disk": storage.check_disk,
    "model": process.check_model,
    "embedder": process.check_embedder,
}
NEED_THE_DATABASE = {
    "turns": queues.check_turns,
    "delivery": queues.check_delivery,
    "admins": queues.check_admins,
    "jobs": queues.check_jobs,
}


async def run_checks(subject: Subject) -> list[CheckResult]:
    """They run concurrently. One that raises is reported as a fault, and the others still count."""
    unusable: list[str] = []

    async def run(name: str, check: Awaitable[list[CheckResult]]) -> list[CheckResult]:
        try:
            async with asyncio.timeout(TIMEOUT):
                return await check
        except DATABASE_ERRORS as error:
            unusable.append(cause_of(error))
            return []
        except Exception as error:
            log.debug("the check of %s broke", name, exc_info=True)
            cause = f"no answer within {TIMEOUT} seconds" if isinstance(error, TimeoutError) else repr(error)
            fix = "Check that the disk and the database respond."
            return [
                CheckResult(
                    name,
                    english("The check of {name}", name=name),
                    english("It could not be made: {cause}.", cause=cause),
                    fix,
                )
            ]

    runs = [run(name, check(subject)) for name, check in CHECKS.items()]
    if store := subject.store:
        runs += [run(name, check(subject, store)) for name, check in NEED_THE_DATABASE.items()]
    results = {result.key: result for found in await asyncio.gather(*runs) for result in found}
    if unusable and not (storage.DATABASE in results and results[storage.DATABASE].fault):
        results[storage.DATABASE] = storage.unusable(unusable[0])
    redact = subject.config.secrets.redact
    return [replace(result, fault=redact(result.fault)) for result in results.values()]
