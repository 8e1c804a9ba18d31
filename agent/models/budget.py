"""Each paid call reserves its largest cost before it starts, and settles the true cost after.

Every decision is made under one lock in the database, so the caps hold for all processes on it.
"""

import asyncio
import logging
import math
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from msgspec import Struct
from sqlalchemy import Connection

from agent.models.caps import Caps, Notify
from agent.models.config import BudgetConfig
from agent.models.prices import Tariff
from agent.models.types import Spender, Usage
from memory import locks
from memory.models import reservations
from memory.models import usage as ledger
from memory.models.usage import Amount, CallRecord, Total
from memory.store import Store

log = logging.getLogger(__name__)

SHORTEST_ANSWER = 500  # tokens; with room for fewer, a call is refused
AMPLE_ANSWER = 8000  # with room for as many, a call does not wait for others to settle
POLL_SECONDS = 0.25  # other processes do not say when they settle
RENEW_SECONDS = 3
ROUNDING = 1e-9


class CostEstimate(Struct, frozen=True, kw_only=True):
    """The most that a call can cost: `fixed`, and `each` for every unit of its output."""

    model: str
    fixed: Amount
    each: Amount = Amount()
    most: int = 0  # the output units wanted
    least: int = 0  # with room for fewer, the call is refused
    priced: bool = True  # false if it is counted in tokens alone
    guessed: bool = False

    @classmethod
    def for_tokens(cls, model: str, tariff: Tariff, prompt: int, output: int) -> "CostEstimate":
        fixed, each = tariff.dearest(prompt)
        return cls(
            model=model,
            fixed=fixed,
            each=each,
            most=output,
            least=min(output, SHORTEST_ANSWER),
            priced=bool(tariff.tiers),
            guessed=tariff.is_guess,
        )

    @property
    def is_free(self) -> bool:
        return self.fixed == self.each == Amount()

    def cost(self, units: int) -> Amount:
        return self.fixed + Amount(self.each.dollars * units, self.each.tokens * units)

    def units_within(self, dollars: float, tokens: float) -> int:
        """Negative if not even the fixed part fits."""
        units: float = self.most
        for left, each in (
            (dollars + ROUNDING - self.fixed.dollars, self.each.dollars),
            (tokens - self.fixed.tokens, self.each.tokens),
        ):
            if left < 0:
                return -1
            units = min(units, left / each if each else math.inf)
        return int(units)


@dataclass(eq=False)
class Reservation:
    spender: Spender
    estimate: CostEstimate
    units: int = 0  # the bound on its output that the call must carry
    day: str = ""  # on which it was granted, and so is counted
    key: str = field(default_factory=lambda: secrets.token_hex(8))
    far_from_caps: bool = False
    charged: tuple[Amount, Usage] | None = None

    @property
    def accounts(self) -> list[str]:
        spender = self.spender
        return ledger.accounts(spender.person, spender.room, spender.job, guest=spender.guest)

    def charge(self, amount: Amount, usage: Usage) -> None:
        """What the call did cost. Without this, it cost nothing."""
        self.charged = amount, usage

    def record(self, day: str, amount: Amount, usage: Usage) -> CallRecord:
        spender = self.spender
        return CallRecord(
            time=time.time(),
            day=day,
            scope=spender.scope,
            person=spender.person,
            room=spender.room,
            job=spender.job,
            turn=spender.turn,
            purpose=spender.purpose,
            model=self.estimate.model,
            input=usage.input,
            output=usage.output,
            cached=usage.cached,
            cost=amount.dollars if self.estimate.priced else None,
        )


class Granted(Struct, frozen=True):
    day: str
    units: int
    far_from_caps: bool


class Denied(Struct, frozen=True):
    total: Total


class Postponed(Struct, frozen=True):
    account: str  # whose remaining budget is reserved by calls under way


class Budget(Caps):
    def __init__(self, config: BudgetConfig, store: Store, notify_admins: Notify | None = None) -> None:
        super().__init__(config, store, notify_admins)
        self._open: set[str] = set()  # the keys to renew
        self._asking: set[Reservation] = set()
        self._waiting: dict[Reservation, asyncio.Future[Granted | Denied]] = {}  # first come, first served
        self._contended: set[str] = set()  # the accounts that they wait for
        self._changed = asyncio.Event()
        self._settling: set[asyncio.Future[list[Total]]] = set()
        self._admitting: asyncio.Task[None] | None = None
        self._renewing: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def reserve(self, spender: Spender, estimate: CostEstimate) -> AsyncIterator[Reservation]:
        """Hold the cost of a call while it is made. Near a cap this waits, grants fewer units than were
        asked for, or raises `OverBudget`."""
        reservation = Reservation(spender, estimate, estimate.most, ledger.today())
        if estimate.guessed and estimate.model not in self._guessed:
            self._guessed.add(estimate.model)
            advice = "set the true one under [model.prices]"
            log.warning("the price of %s is unknown, so a high one is assumed; %s", estimate.model, advice)
        try:
            if not estimate.is_free:
                await self._obtain(reservation)
            yield reservation
        finally:
            self._settle(reservation)

    async def check(self, spender: Spender, estimate: CostEstimate) -> None:
        """Raise `OverBudget` if such a call would be refused. This reserves nothing."""
        if estimate.is_free:
            return
        totals = await self._store.read(
            ledger.totals, ledger.today(), Reservation(spender, estimate).accounts
        )
        if short := self._too_little(totals, estimate):
            raise self._refusal(short)

    async def settle(self) -> None:
        """Wait until every finished call is on disk, and its warnings are given."""
        if self._settling:
            await asyncio.wait(list(self._settling))
        if self._warnings:
            await asyncio.wait(list(self._warnings))

    async def close(self) -> None:
        await self.settle()
        if tasks := [task for task in (self._admitting, self._renewing) if task]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _obtain(self, reservation: Reservation) -> None:
        self._open.add(reservation.key)
        if not self._renewing or self._renewing.done():
            self._renewing = asyncio.create_task(self._renew())
        behind_others = self._contended.intersection(reservation.accounts)
        decision = None if behind_others else await self._ask(reservation)
        if not isinstance(decision, Granted | Denied):
            decision = await self._wait(reservation)
        if isinstance(decision, Denied):
            raise self._refusal(decision.total)
        reservation.day = decision.day
        reservation.units = decision.units
        reservation.far_from_caps = decision.far_from_caps

    async def _ask(self, reservation: Reservation) -> Granted | Denied | Postponed:
        """Far from the caps a call starts while its reservation is being synced: no other process can
        decide anything before that commit."""
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[Granted | Denied | Postponed] = loop.create_future()

        def give(decision: Granted | Denied | Postponed) -> None:
            if not answer.done():
                answer.set_result(decision)

        def decide(db: Connection) -> Granted | Denied | Postponed:
            decision = self._decide(db, reservation)
            if isinstance(decision, Granted) and decision.far_from_caps:
                locks.at_commit(db, locks.RESERVING, _wake, (loop, partial(give, decision)))
            return decision

        def committed(write: asyncio.Future[Granted | Denied | Postponed]) -> None:
            if not (error := write.exception()):
                give(write.result())
            elif not answer.done():
                answer.set_exception(error)

        deciding = locks.under(decide, locks.RESERVING, locks.call(reservation.key))
        self._asking.add(reservation)
        self._store.write(deciding).add_done_callback(committed)
        try:
            return await answer
        finally:
            self._asking.discard(reservation)

    def _next_up(self) -> Iterator[str]:
        for reservation in list(self._asking):
            yield from reservation.accounts

    async def _wait(self, reservation: Reservation) -> Granted | Denied:
        answer: asyncio.Future[Granted | Denied] = asyncio.get_running_loop().create_future()
        self._waiting[reservation] = answer
        self._changed.set()
        if not self._admitting or self._admitting.done():
            self._admitting = asyncio.create_task(self._admit())
        try:
            return await answer
        finally:
            self._waiting.pop(reservation, None)

    async def _admit(self) -> None:
        """Try all who wait in one transaction, whenever a call has settled."""
        while waiting := self._waiting.copy():
            self._changed.clear()
            decisions: Mapping[Reservation, Granted | Denied | Exception]
            try:
                decisions, self._contended = await self._store.write(self._decide_in_order, list(waiting))
            except Exception as error:
                decisions = dict.fromkeys(waiting, error)
            for reservation, decision in decisions.items():
                answer = self._waiting.pop(reservation, None)
                if not answer or answer.done():  # it was stopped, and its release follows that write
                    continue
                if isinstance(decision, Exception):
                    answer.set_exception(decision)
                else:
                    answer.set_result(decision)
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._changed.wait()
        self._contended = set()

    def _decide_in_order(
        self, db: Connection, waiting: Sequence[Reservation]
    ) -> tuple[dict[Reservation, Granted | Denied], set[str]]:
        """A call that must wait holds up only those that need the same account."""
        decided: dict[Reservation, Granted | Denied] = {}
        contended: set[str] = set()
        for reservation in waiting:
            if contended.isdisjoint(reservation.accounts):
                decision = self._decide(db, reservation)
                if isinstance(decision, Postponed):
                    contended.add(decision.account)
                else:
                    decided[reservation] = decision
        return decided, contended

    def _decide(self, db: Connection, reservation: Reservation) -> Granted | Denied | Postponed:
        estimate, accounts, day = reservation.estimate, reservation.accounts, ledger.today()
        totals, held = reservations.standing(db, day, accounts, self._next_up())
        if short := self._too_little(totals, estimate):
            return Denied(short)
        claimed = [total.plus(taken) for total, taken in zip(totals, held, strict=True)]
        # Wait only for reservations to settle: what is already spent will not come back.
        ample = min(max(AMPLE_ANSWER, estimate.least), *(self._units(total, estimate) for total in totals))
        free = [self._units(total, estimate) for total in claimed]
        if scarce := [account for account, units in zip(accounts, free, strict=True) if units < ample]:
            return Postponed(scarce[-1])  # the narrowest, so as to hold up the fewest others
        units = min(free)
        amount = estimate.cost(units)
        worst = reservation.record(
            day, amount, Usage(estimate.fixed.tokens, amount.tokens - estimate.fixed.tokens)
        )
        reservations.add(db, reservation.key, accounts, worst, amount)
        shares = (self.share(total.plus(amount)) for total in claimed)
        return Granted(day, units, far_from_caps=max(shares) < 0.5)

    def _units(self, total: Total, estimate: CostEstimate) -> int:
        dollars, tokens = self.caps(total)
        return estimate.units_within(dollars - total.cost, tokens - total.tokens)

    def _too_little(self, totals: Sequence[Total], estimate: CostEstimate) -> Total | None:
        return next((total for total in totals if self._units(total, estimate) < estimate.least), None)

    def _settle(self, reservation: Reservation) -> None:
        """Returns at once. Writes keep their order, so the next decision sees this one."""
        self._open.discard(reservation.key)
        if reservation.estimate.is_free and not reservation.charged:
            return
        settle = locks.under(_settle, locks.call(reservation.key))
        # If a power cut undoes it, all that was reserved counts.
        self._settling.add(write := self._store.write_unsynced(settle, reservation))
        write.add_done_callback(self._settled)
        self._changed.set()

    def _settled(self, write: asyncio.Future[list[Total]]) -> None:
        self._settling.discard(write)
        if error := write.exception():
            log.error("Could not record a model call, so all that it reserved counts", exc_info=error)
            return
        for total in write.result():
            self._consider_warning(total)

    async def _renew(self) -> None:
        """Runs while any process has a call under way, so that a dead one's is soon written off."""

        def renew_and_expire(db: Connection, keys: list[str]) -> bool:
            reservations.renew(db, keys)
            return reservations.write_off_expired(db)

        renewing = locks.under(renew_and_expire, locks.call("renewing"))  # a write-off will run alone
        under_way = True
        while under_way or self._open:
            await asyncio.sleep(RENEW_SECONDS)
            try:
                under_way = await self._store.write(renewing, list(self._open))
            except Exception as error:
                log.debug("Could not renew the reservations: %s", error)


def _settle(db: Connection, reservation: Reservation) -> list[Total]:
    """Returns the totals that may call for a warning."""
    if not reservation.estimate.is_free:
        reservations.release(db, reservation.key)
    if not reservation.charged:
        return []
    amount, usage = reservation.charged
    ledger.add_call(db, reservation.record(reservation.day, amount, usage))
    reserved = reservation.estimate.cost(reservation.units)
    is_within = amount.dollars <= reserved.dollars and amount.tokens <= reserved.tokens
    totals: list[Total] = []
    wanted = None if reservation.far_from_caps and is_within else totals  # which saves most calls a query
    locks.at_commit(db, locks.SPENDING, _count, (reservation, amount, wanted))
    return totals


def _count(db: Connection, calls: list[tuple[Reservation, Amount, list[Total] | None]]) -> None:
    """Add the calls to their totals, and put those in each list that is given."""
    amounts: dict[tuple[str, str], Amount] = defaultdict(Amount)
    for reservation, amount, _ in calls:
        for account in reservation.accounts:
            amounts[reservation.day, account] += amount
    ledger.add_each(db, amounts)
    for reservation, _, totals in calls:
        if totals is not None:
            totals += ledger.totals(db, reservation.day, reservation.accounts)


def _wake(db: Connection, callers: list[tuple[asyncio.AbstractEventLoop, partial[None]]]) -> None:
    """All at once, as each waking lets the event loop hold this thread up."""
    for loop in {loop for loop, _ in callers}:
        loop.call_soon_threadsafe(_call_each, [give for same, give in callers if same is loop])


def _call_each(functions: Sequence[Callable[[], None]]) -> None:
    for function in functions:
        function()
