"""The live checks. Each module has `check(subject)`, which only reads and calls no model."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from bot.health.checks import admins, database, delivery, disk, embedder, jobs, model, process, turns
from bot.health.types import CheckResult, Subject
from memory.reports.damage import DATABASE_ERRORS, cause_of

log = logging.getLogger(__name__)
TIMEOUT = 10  # seconds

CHECKS: dict[str, Callable[[Subject], Awaitable[list[CheckResult]]]] = {
    "process": process.check,
    "database": database.check,
    "disk": disk.check,
    "model": model.check,
    "embedder": embedder.check,
    "turns": turns.check,
    "delivery": delivery.check,
    "admins": admins.check,
    "jobs": jobs.check,
}


async def run_checks(subject: Subject) -> list[CheckResult]:
    """Side by side. One that breaks is a fault, and hides no other."""
    unusable: list[str] = []

    async def run(name: str) -> list[CheckResult]:
        try:
            async with asyncio.timeout(TIMEOUT):
                return await CHECKS[name](subject)
        except DATABASE_ERRORS as error:
            unusable.append(cause_of(error))
            return []
        except Exception as error:
            log.debug("the check of %s broke", name, exc_info=True)
            cause = f"no answer within {TIMEOUT} seconds" if isinstance(error, TimeoutError) else repr(error)
            fix = "Check that the disk and the database respond."
            return [CheckResult(name, f"The check of {name}", f"It could not be made: {cause}.", fix)]

    results = {result.key: result for found in await asyncio.gather(*map(run, CHECKS)) for result in found}
    if unusable and not (database.KEY in results and results[database.KEY].fault):
        results[database.KEY] = database.unusable(unusable[0])
    redact = subject.config.secrets.redact
    return [replace(result, fault=redact(result.fault)) for result in results.values()]
