"""Runs the checks inside Mynah, and keeps its report current for other processes."""

import asyncio
import logging
import os
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace
from sqlalchemy import event
from sqlalchemy.engine import ExceptionContext

from agent.models import failures
from agent.models.router import Models
from bot.config import Config
from bot.gateway.channels import Channels
from bot.health import report
from bot.health.report import Report
from bot.health.types import CheckResult, Subject
from bot.locks import Locks
from memory.errors import cause_of
from memory.models import usage
from memory.reports.damage import DATABASE_ERRORS, DamageScan
from memory.search import Searcher
from memory.store import Store
from memory.work import checks
from memory.work.checks import Check

log = logging.getLogger(__name__)
WRITE_SECONDS = 10
MODEL_FAILURES = 3  # in a row, of kinds that one odd request can cause
MODEL_IS_DOWN = {
    kind.name for kind in (*failures.OUTAGES, failures.AUTH, failures.REGION, failures.NOT_FOUND)
}


@dataclass(eq=False)
class Monitor:
    _config: Config
    _store: Store
    _channels: Channels
    _models: Models
    _searcher: Searcher
    _locks: Locks

    def __post_init__(self) -> None:
        self.started = time.time()
        self._redact = self._config.secrets.redact
        self._scan = DamageScan.of(self._store.engine)
        self._over_budget = False
        self._write_fault = ""
        self._publishing = False
        self.database_errors: deque[tuple[float, str]] = deque(maxlen=5)
        event.listen(self._store.engine, "handle_error", self._note_error)

    async def results(self, now: float | None = None) -> list[CheckResult]:
        """A process without the channels, such as `mynah chat`, uses the serving process's report."""
        from bot.health.checks import run_checks

        now = now or time.time()
        serving, known = (True, None) if self._publishing else report.server_state(self._config.home)
        if not known and self._config.channels.keys() <= self._channels.keys():
            await self._probe()
            serving = True
            known = replace(self._report(), written=now)
        return await run_checks(Subject(self._config, self._store, known, serving, now, self._scan))

    async def custom_checks(self, live: list[CheckResult]) -> list[Check]:
        """The other checks that alert the admins, such as the operator's own, as they last stood."""
        keys = {result.key for result in live}
        with suppress(*DATABASE_ERRORS):  # the live checks report that
            return [check for check in await self._store.read(checks.listed) if check.key not in keys]
        return []

    async def keep_publishing(self) -> None:
        self._publishing = True
        published = None
        published_at = 0.0
        try:
            while True:
                current = self._report()
                if current != published or time.monotonic() - published_at > report.REFRESH_SECONDS:
                    await self._publish(current)
                    published = current
                    published_at = time.monotonic()
                await asyncio.sleep(1)
        finally:
            self._publishing = False

    async def _publish(self, current: Report) -> None:
        try:
            await asyncio.to_thread(report.publish, self._config.home, replace(current, written=time.time()))
        except OSError as error:
            log.warning("`mynah status` cannot be told how this process is doing: %s", error)

    def _report(self) -> Report:
        model_fault = _model_fault(self._models)
        return Report(
            owner=self._locks.owner,
            pid=os.getpid(),
            started=self.started,
            model=self._models.main.label,
            channels=self._channels.faults(self._config.channels),
            model_fault=model_fault,
            model_tried=bool(model_fault or self._models.last_success),
            embedder_fault=self._redact(self._searcher.fault),
            over_budget=self._over_budget,
            damage=self._scan.last_found if self._scan else "",
            write_fault=self._write_fault,
            database_errors=list(self.database_errors),
        )

    async def _probe(self) -> None:
        """Reads the budget as a write, which also shows whether the database's writer gets its lock."""
        try:
            async with asyncio.timeout(WRITE_SECONDS):
                [total] = await self._store.write(usage.totals, usage.today(), [usage.INSTALL])
        except TimeoutError:
            self._write_fault = f"no answer within {WRITE_SECONDS} seconds"
        except DATABASE_ERRORS as error:
            self._write_fault = self._redact(cause_of(error))
        else:
            self._write_fault = ""
            self._over_budget = self._models.budget.is_reached(total)

    def _note_error(self, context: ExceptionContext) -> None:
        """Called in the database's threads. A lost connection shows in the checks only while it lasts."""
        error = context.sqlalchemy_exception
        if isinstance(error, DATABASE_ERRORS) and context.connection and not context.is_disconnect:
            self.database_errors.append((time.time(), self._redact(cause_of(error))))


def _model_fault(models: Models) -> str:
    """There is none while any model answers, be it a fallback."""
    recent = [incident for incident in models.incidents if incident.time > models.last_success]
    if not recent or (len(recent) < MODEL_FAILURES and recent[-1].kind not in MODEL_IS_DOWN):
        return ""
    calls = f"{len(recent)} calls" if len(recent) > 1 else "call"
    return f"The last {calls} failed ({recent[-1].model}: {recent[-1].kind})."
