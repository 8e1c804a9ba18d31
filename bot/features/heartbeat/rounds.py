"""One round of the checks that need no model."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.app import App
from bot.features.heartbeat import checklist
from bot.features.heartbeat.alerts import DATABASE, DirectAlerts, Recipient, admins_of, announce
from memory.errors import cause_of
from memory.lazy import lazy_imports
from memory.reports.damage import DATABASE_ERRORS
from memory.work import checks
from memory.work.checks import Check
from scheduler.config import HeartbeatConfig, Probe

with lazy_imports():
    from bot.features.heartbeat import probes

log = logging.getLogger(__name__)


class Heartbeat:
    """A round must also work while the database does not."""

    def __init__(self, app: App, config: HeartbeatConfig, clock: Callable[[], float] = time.time) -> None:
        self._app = app
        self._config = config
        self._clock = clock
        self._direct = DirectAlerts(app, config.confirm, config.cool_down_hours * 3600)
        self._contrary_rounds: Counter[str] = Counter()  # by check: in a row, against its stored state
        self._unwritable = False

    async def beat(self) -> None:
        app = self._app
        found = list(await asyncio.gather(*map(self._probe, self._config.checks)))
        now = self._clock()
        results = await app.health.results(now)
        found += [Check(r.key, r.title, escape_markdown(r.fault), r.channel) for r in results if r.alerts]
        with suppress(*DATABASE_ERRORS):  # the check of the database reports those
            found += await checklist.follow_file(app, self._config, now)
        admins = await admins_of(app) if self._config.alerts else []
        database = next(check for check in found if check.key == DATABASE)
        try:
            await app.store.write(self._save_and_announce, found, admins, now)
        except DATABASE_ERRORS as error:
            log.error("The heartbeat cannot use the database: %s", cause_of(error))
            self._unwritable = True
            database.fault = database.fault or app.redact(cause_of(error))
        else:
            if self._unwritable:
                self._unwritable = False
                app.health.database_errors.clear()
        await self._direct.tell(admins, found, now, everything=self._unwritable)
        if database.fault or not self._config.ping_url:
            return  # without its ping, an outside monitor raises the alarm too
        if fault := await probes.fault(Probe(name="", url=self._config.ping_url)):
            log.warning("The heartbeat's ping failed. %s", fault)

    async def _probe(self, probe: Probe) -> Check:
        return Check(f"probe:{probe.name}", probe.name, self._app.redact(await probes.fault(probe)))

    def _save_and_announce(
        self, db: Connection, found: list[Check], admins: list[Recipient], now: float
    ) -> None:
        stored = {check.key: check.fault for check in checks.listed(db)}
        checks.save(db, [self._debounced(check, stored.get(check.key, "")) for check in found], now)
        announce(db, admins, now, self._config.cool_down_hours * 3600, skipped=self._direct.keys)

    def _debounced(self, check: Check, stored_fault: str) -> Check:
        """A change of state counts once enough rounds in a row have seen it."""
        self._contrary_rounds[check.key] += 1
        if (
            bool(check.fault) != bool(stored_fault)
            and self._contrary_rounds[check.key] < self._config.confirm
        ):
            return replace(check, fault=stored_fault)
        del self._contrary_rounds[check.key]
        return replace(check)
