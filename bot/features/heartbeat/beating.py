"""One round of the checks that need no model."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace
from sqlalchemy import Connection

from bot.features.heartbeat import probes
from bot.features.heartbeat.alerts import DATABASE, DirectAlerts, Recipient, Send, announce
from memory.reports.damage import DATABASE_ERRORS, cause_of
from memory.store import Store
from memory.work import checks
from memory.work.checks import Check
from scheduler.config import HeartbeatConfig, Probe

log = logging.getLogger(__name__)


class Heartbeat:
    def __init__(
        self,
        store: Store,
        config: HeartbeatConfig,
        *,
        built_in: Callable[[float], Awaitable[list[Check]]],
        admins: Callable[[], Awaitable[Sequence[Recipient]]],
        send_directly: Send,
        on_recovery: Callable[[], None],
        redact: Callable[[str], str],
        clock: Callable[[], float] = time.time,
    ) -> None:
        """All of these must work without the database. `on_recovery` is told when it takes writes again."""
        self.store, self.config, self.clock = store, config, clock
        self._built_in = built_in
        self._admins = admins
        self._on_recovery = on_recovery
        self._redact = redact
        self._direct = DirectAlerts(send_directly, config.confirm, config.cool_down_hours * 3600)
        self._recipients: Sequence[Recipient] = ()
        self._doubts: Counter[str] = Counter()  # by check, the rounds in a row that contradicted its state
        self._unwritable = False

    async def beat(self) -> None:
        faults = map(self._redact, await asyncio.gather(*map(probes.fault, self.config.checks)))
        found = [Check(f"probe:{p.name}", p.name, f) for p, f in zip(self.config.checks, faults, strict=True)]
        now = self.clock()
        found += await self._built_in(now)
        self._recipients = await self._admins() if self.config.alerts else ()
        database = next(check for check in found if check.key == DATABASE)
        try:
            await self.store.write(self._settle, found, self._direct.keys, now)
        except DATABASE_ERRORS as error:
            log.error("The heartbeat cannot use the database: %s", cause_of(error))
            self._unwritable = True
            database.fault = database.fault or self._redact(cause_of(error))
        else:
            if self._unwritable:
                self._unwritable = False
                self._on_recovery()
        await self._direct.tell(self._recipients, found, now, everything=self._unwritable)
        if database.fault or not self.config.ping_url:
            return  # without its ping, an outside monitor raises the alarm too
        if fault := await probes.fault(Probe(name="", url=self.config.ping_url)):
            log.warning("The heartbeat's ping failed. %s", fault)

    def _settle(self, db: Connection, found: list[Check], told_directly: set[str], now: float) -> None:
        standing = {check.key: check.fault for check in checks.listed(db)}
        checks.save(db, [self._confirmed(check, standing.get(check.key, "")) for check in found], now)
        announce(db, self._recipients, now, self.config.cool_down_hours * 3600, told_directly)

    def _confirmed(self, check: Check, stood: str) -> Check:
        """A change of state counts once enough rounds in a row have seen it."""
        self._doubts[check.key] += 1
        if bool(check.fault) != bool(stood) and self._doubts[check.key] < self.config.confirm:
            return replace(check, fault=stood)
        del self._doubts[check.key]
        return replace(check)
