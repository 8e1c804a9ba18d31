"""The session manager: one turn at a time in each lane, lanes in parallel, and recovery after a crash."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy import Connection

from bot.config import ChatConfig
from bot.errors import UserError
from bot.gateway.handlers import Handlers
from bot.gateway.incoming import CommandRules, envelope_of, parse_command
from bot.gateway.slots import SlotReservation, shared_slots
from bot.gateway.turns import Reply, Run
from bot.locks import Locks
from bot.logs import current_turn
from bot.tasks import Activity, Tasks, Workers, at_most, back_off, keep_running
from i18n import english, speaking, tr, tr_noop
from memory import inbox, lanes, locks
from memory.errors import is_storage_outage
from memory.inbox import Superseded, Turn
from memory.store import Store

log = logging.getLogger(__name__)
# Attempts without progress. No two turns make their last one together, so a crash then names its cause.
MAX_ATTEMPTS = 3
PARKED = tr_noop("This crashed me three times, so I have set it aside. Please try it in another way.")


class LaneLease(NamedTuple):
    """This process's hold on a lane."""

    owner: str
    # In a cluster, this is the fence: it raises if the lane has gone to another node.
    check: Callable[[Connection], None] = lambda db: None
    must_give_way: Callable[[], bool] = lambda: False
    is_another_node: Callable[[Connection, str], bool] = lambda db, owner: False  # one that is alive


@dataclass(eq=False, repr=False)
class SessionManager:
    _store: Store
    _config: ChatConfig
    _handlers: Handlers
    _commands: Mapping[str, CommandRules]
    _new_run: Callable[[Turn, SlotReservation], Run]
    _locks: Locks
    _activity: Activity

    def __post_init__(self) -> None:
        self._tasks = Tasks()
        self.attended = True  # false if nobody could answer any question in this process
        self._slots = shared_slots(self._config.max_turns)
        self._background_slots = shared_slots(self._config.max_background_turns)
        self._last_attempt_slots = shared_slots(1)
        self._instant_slots = shared_slots(8)  # a thousand reminders at once would crowd out the chats
        self._lanes = Workers(self.drain, self._activity.pulse)
        self._serves: Callable[[str, str], bool] = lambda source, lane: False
        self._attempts: dict[str, asyncio.Task[float]] = {}
        self._sleepers: dict[str, asyncio.Event] = {}  # wakes a lane that waits for an outage to end
        self._without_slot: set[str] = set()
        self._live: set[int] = set()  # the turns that have an attempt in this process
        self._moved = Tasks()  # each follows an attempt that has gone to the background
        self.running: dict[str, Run] = {}  # by lane

    def start(self, serves: Callable[[str, str], bool]) -> None:
        """`serves(source, lane)` says which turns this process takes."""
        self._serves = serves
        signals = self._store.signals
        signals.listen("turn", self._wake)
        signals.listen("answer", self._nudge)
        signals.listen("message", self._interrupt)
        signals.listen("stop", self._cancel)

    async def rescan(self) -> None:
        """Find what a crash or another process left, and notice what another process stopped or answered."""
        running = list(self.running.values())
        waiting = await self._store.read(inbox.waiting_lanes)
        for source, lane in waiting:
            self._wake(source, lane)
        for run in running:
            turn, attempt = run.turn, run.turn.attempt
            is_current = await self._store.peek(inbox.is_current, turn)
            # Meanwhile this attempt may have been claimed, or have given way to the turn's next.
            if not is_current and turn.attempt == attempt and self.running.get(turn.lane) is run:
                self._cancel(turn.lane, str(turn.id))

    @property
    def closed(self) -> bool:
        return self._lanes.closed

    def settled(self, lane: str) -> bool:
        """Whether the lane is empty, or its turn waits for a person's answer."""
        run = self.running.get(lane)
        return run.asking and not run.nudged.is_set() if run else lane not in self._lanes

    def is_waiting(self, lane: str) -> bool:
        """Whether the lane waits for a slot, a person or the end of an outage."""
        run = self.running.get(lane)
        return bool(run.pauses) if run else lane in self._sleepers or lane in self._without_slot

    async def stop(self, grace: float) -> None:
        """Start nothing new. What does not end in time is given back, and resumes at the next start."""
        self._lanes.closed = True
        await at_most(grace, self._activity.until(lambda: all(run.pauses for run in self.running.values())))
        await self._lanes.cancel()
        await self._moved.cancel()

    def _wake(self, source: str, lane: str, kind: str = "") -> None:
        if self._serves(source, lane):
            self._lanes.wake(lane)
        self._nudge(lane)

    def _nudge(self, lane: str) -> None:
        if run := self.running.get(lane):
            run.nudged.set()
        if sleeper := self._sleepers.get(lane):
            sleeper.set()

    def _interrupt(self, lane: str, author: str) -> None:
        run = self.running.get(lane)
        if run and run.interruptible and not run.asking and run.turn.author == int(author):
            self._tasks.spawn(self._end(run.turn, english("a newer message interrupted it")))

    async def _end(self, turn: Turn, reason: str) -> None:
        with suppress(Superseded):
            await self._store.write(inbox.stop, turn, reason)

    def _cancel(self, lane: str, turn_id: str) -> None:
        if sleeper := self._sleepers.get(lane):
            sleeper.set()
        run = self.running.get(lane)
        if run and run.turn.id == int(turn_id) and not run.ending and not self._attempts[lane].cancelling():
            self._attempts[lane].cancel()

    async def drain(self, lane: str, lease: LaneLease | None = None) -> Turn | None:
        """Run the lane's turns until it has none. If it had to give way instead, returns its next turn."""
        has_run = False
        while not self._lanes.closed and (turn := await self._store.peek(self._next, lane)):
            if has_run and lease and lease.must_give_way():
                return turn
            if turn.owner not in (None, self._locks.owner) and self._locks.is_held(turn.owner or ""):
                break
            if lanes.is_long_work(lane) and await self._is_under_way(turn, lease):
                await asyncio.sleep(1)
                continue
            slots = self._slots_for(turn)
            has_run = True
            pause = 0.0
            try:
                await self._take(slots, lane)
                if not self._lanes.closed:
                    pause = await self.run(turn, slots, lease)
            finally:
                if turn.id not in self._live:
                    slots.leave()
            if pause:
                await self._sleep(turn, pause)
        return None

    async def _is_under_way(self, turn: Turn, lease: LaneLease | None) -> bool:
        """Whether the attempt that began in the chat's lane still runs, here or on another node."""
        if turn.id in self._live:
            return True
        return bool(lease and turn.owner and await self._store.read(lease.is_another_node, turn.owner))

    def _next(self, db: Connection, lane: str) -> Turn | None:
        """While an outage holds up a lane's first turn, commands such as `/remind` go ahead of it."""
        first = inbox.first(db, lane)
        if first is None or first.waiting_since is None:
            return first
        return next(filter(self._may_overtake, inbox.in_lane(db, lane)), first)

    def _may_overtake(self, turn: Turn) -> bool:
        if turn.kind != inbox.COMMAND or turn.attempt:
            return False
        name, _ = parse_command(envelope_of(turn).text)
        return (command := self._commands.get(name)) is not None and not command.in_order

    async def _sleep(self, turn: Turn, seconds: float) -> None:
        """Until the turn's next try, or until it is stopped or a new turn arrives behind it."""
        lane = turn.lane
        woken = self._sleepers[lane] = asyncio.Event()
        self._activity.pulse()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while True:
                        woken.clear()
                        waiting = await self._store.read(inbox.in_lane, lane)
                        has_news = any(not t.waiting_since or self._may_overtake(t) for t in waiting)
                        if has_news or turn.id not in (t.id for t in waiting):
                            return
                        await woken.wait()
        finally:
            del self._sleepers[lane]

    def _slots_for(self, turn: Turn) -> SlotReservation:
        if lanes.is_immediate(turn.lane):
            needs = []
        elif self._handlers.kind(turn.kind).instant:
            needs = [self._instant_slots]
        elif turn.is_from_person:
            needs = [self._slots]
        else:
            needs = [self._background_slots, self._slots]
        if turn.stalled_attempts == MAX_ATTEMPTS - 1:
            needs.insert(0, self._last_attempt_slots)
        return SlotReservation(turn.author or turn.scope, *needs)

    async def _take(self, slots: SlotReservation, lane: str) -> None:
        self._without_slot.add(lane)
        self._activity.pulse()  # a cluster's node can fetch another lane meanwhile
        try:
            await slots.take()
        finally:
            self._without_slot.discard(lane)

    async def run(self, turn: Turn, slots: SlotReservation, lease: LaneLease | None = None) -> float:
        """One attempt, in a task of its own so that it can be stopped without its lane.

        Returns the pause before the next attempt, if an outage has postponed the turn.
        """
        run = self._new_run(turn, slots)
        run.attended = self.attended and not self._handlers.kind(turn.kind).unattended
        attempt = asyncio.create_task(self._attempt(run, lease))
        self._live.add(turn.id)
        try:
            return await self._follow(run, attempt, run.moved)
        finally:
            if attempt.done():
                self._live.discard(turn.id)
            else:
                self._moved.spawn(self._follow_in_background(run, attempt, slots))

    async def _follow_in_background(
        self, run: Run, attempt: asyncio.Task[float], slots: SlotReservation
    ) -> None:
        """If the attempt leaves its turn unfinished, the new lane's worker takes over."""
        try:
            await self._follow(run, attempt)
        finally:
            slots.leave()
            if not self.closed:
                await keep_running("giving a turn back", lambda: self._store.write(inbox.disown, run.turn))
            self._live.discard(run.turn.id)

    async def _follow(self, run: Run, attempt: asyncio.Task[float], *or_else: asyncio.Future[Any]) -> float:
        turn, lane = run.turn, run.turn.lane
        self.running[lane], self._attempts[lane] = run, attempt
        try:
            await asyncio.wait([attempt, *or_else], return_when=asyncio.FIRST_COMPLETED)
            if attempt.done() and not attempt.cancelled():
                return attempt.result()
        except asyncio.CancelledError:
            attempt.cancel()
            await asyncio.wait([attempt])
            with suppress(Superseded):
                await self._store.write(inbox.release, turn)
            raise
        except Superseded:
            log.debug("turn %d was stopped or taken over", turn.id)
        finally:
            del self.running[lane], self._attempts[lane]
            self._activity.pulse()
        return 0

    async def _attempt(self, run: Run, lease: LaneLease | None) -> float:
        turn = run.turn
        current_turn.set(turn.id)
        if turn.stalled_attempts >= MAX_ATTEMPTS:
            log.error("the turn is parked: it died %d times", MAX_ATTEMPTS)
            await self._store.write(_park, run)
            return 0
        claim = locks.under(_claim, locks.scope(turn.scope))
        with speaking(await self._store.write_unsynced(claim, run, lease or LaneLease(self._locks.owner))):
            return await self._perform(run)

    async def _perform(self, run: Run) -> float:
        turn = run.turn
        try:
            reply = await run.perform(self._handlers.get(turn.kind, _unknown_kind))
            reply = await self._finish(run, reply)
        except Exception as error:
            if not run.waits_for(error):
                raise
            log.warning("%s waits: %s", turn.kind, type(error).__name__)
            return await self._postpone(run, error)
        log.info("%s %s", turn.kind, f"failed: {reply.reason}" if reply.failed else "done")
        try:
            if reply.afterwards:
                await reply.afterwards()
        except Exception:
            log.exception("what follows the turn failed")
        return 0

    async def _finish(self, run: Run, reply: Reply) -> Reply:
        run.ending = True
        held = locks.of(reply.store) if reply.store else [locks.scope(run.turn.scope)]
        try:
            await self._store.write(locks.under(run.finish, *held), reply)
        except Exception as error:  # the reply's own write failed
            if isinstance(error, Superseded) or run.waits_for(error):
                raise
            reply = replace(Reply.failing(error), only_for=reply.only_for)
            await self._store.write(run.finish, reply)
        return reply

    async def _postpone(self, run: Run, error: Exception) -> float:
        """Retries until it is stored, or the attempt would be counted as a crash."""
        pauses = back_off(1, 30)
        while True:
            try:
                return await self._store.write(run.postpone, error)
            except Exception as failure:
                if not is_storage_outage(failure):
                    raise
            await asyncio.sleep(next(pauses))


def _claim(db: Connection, run: Run, lease: LaneLease) -> str:
    """Returns the turn's locale, which saves a read of its own."""
    lease.check(db)
    inbox.claim(db, run.turn, lease.owner)
    return run.locale_in(db)


def _park(db: Connection, run: Run) -> None:
    with speaking(run.locale_in(db)):
        run.finish(db, Reply(tr(PARKED), failed=True, reason=english("it crashed Mynah")), "parked")


async def _unknown_kind(run: Run) -> Reply:
    raise UserError(
        tr("Nothing here handles work of the kind {kind!r}; was a plugin removed?", kind=run.turn.kind)
    )
