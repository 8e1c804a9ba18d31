"""The session manager: one turn at a time in each lane, lanes in parallel, and recovery after a crash."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import Connection

from bot.commands import parse_command
from bot.errors import UserError
from bot.gateway.intake import envelope_of
from bot.gateway.slots import Seat, shared_slots
from bot.gateway.turns import Reply, Run
from bot.logs import current_turn
from bot.tasks import Workers, back_off
from memory import inbox
from memory.errors import is_storage_outage
from memory.inbox import Superseded, Turn

if TYPE_CHECKING:
    from bot.app import App

log = logging.getLogger(__name__)
LIVES = 3  # attempts without progress; no two last ones run together, so only the guilty turn is parked
PARKED = "This crashed me three times, so I have set it aside. Please try it in another way."


class Right(NamedTuple):
    """What entitles this process to a lane."""

    owner: str
    # In a cluster, this raises if the lane has gone to another node.
    check: Callable[[Connection], None] = lambda db: None
    must_give_way: Callable[[], bool] = lambda: False


class SessionManager:
    def __init__(self, app: "App") -> None:
        self._app = app
        self._slots = shared_slots(app.chat.max_turns)
        self._background_slots = shared_slots(app.chat.max_background_turns)
        self._suspect_slots = shared_slots(1)
        self._instant_slots = shared_slots(8)  # a thousand reminders at once would crowd out the chats
        self._lanes = Workers(self.drain, app.activity.pulse)
        self._serves: Callable[[str, str], bool] = lambda source, lane: False
        self._attempts: dict[str, asyncio.Task[float]] = {}
        self._sleepers: dict[str, asyncio.Event] = {}  # the lanes that wait out an outage
        self._without_slot: set[str] = set()
        self.running: dict[str, Run] = {}  # by lane

    def start(self, serves: Callable[[str, str], bool]) -> None:
        """`serves(source, lane)` says which turns this process takes."""
        self._serves = serves
        signals = self._app.store.signals
        signals.listen("turn", self._wake)
        signals.listen("answer", self._nudge)
        signals.listen("message", self._interrupt)
        signals.listen("stop", self._cancel)

    async def rescan(self) -> None:
        """Find what a crash or another process left, and notice what another process stopped or answered."""
        running = list(self.running.values())
        waiting = await self._app.store.read(inbox.waiting_lanes)
        for source, lane in waiting:
            self._wake(source, lane)
        for run in running:
            if not await self._app.store.read(inbox.is_current, run.turn):
                self._cancel(run.turn.lane, str(run.turn.id))

    @property
    def closed(self) -> bool:
        return self._lanes.closed

    def settled(self, lane: str) -> bool:
        """Whether nothing more will happen in the lane until a person writes."""
        run = self.running.get(lane)
        return run.asking and not run.nudged.is_set() if run else lane not in self._lanes

    def is_waiting(self, lane: str) -> bool:
        """Whether the lane waits for a slot, a person or the end of an outage."""
        run = self.running.get(lane)
        return bool(run.pauses) if run else lane in self._sleepers or lane in self._without_slot

    async def stop(self, grace: float) -> None:
        """Start nothing new. What does not end in time is given back, and resumes at the next start."""
        self._lanes.closed = True
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                await self._app.activity.until(lambda: all(run.pauses for run in self.running.values()))
        await self._lanes.cancel()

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
            self._app.tasks.spawn(self._end(run.turn, "a newer message interrupted it"))

    async def _end(self, turn: Turn, reason: str) -> None:
        with suppress(Superseded):
            await self._app.store.write(inbox.stop, turn, reason)

    def _cancel(self, lane: str, turn_id: str) -> None:
        if sleeper := self._sleepers.get(lane):
            sleeper.set()
        run = self.running.get(lane)
        if run and run.turn.id == int(turn_id) and not run.ending and not self._attempts[lane].cancelling():
            self._attempts[lane].cancel()

    async def drain(self, lane: str, right: Right | None = None) -> Turn | None:
        """Run the lane's turns until it has none. If it had to give way instead, returns its next turn."""
        has_run = False
        while not self._lanes.closed and (turn := await self._app.store.read(self._next, lane)):
            if has_run and right and right.must_give_way():
                return turn
            if turn.owner not in (None, self._app.locks.owner) and self._app.locks.is_held(turn.owner or ""):
                break
            seat, has_run, pause = self._seat(turn), True, 0.0
            try:
                await self._take(seat, lane)
                if not self._lanes.closed:
                    pause = await self.run(turn, seat, right)
            finally:
                seat.leave()
            if pause:
                await self._sleep(turn, pause)
        return None

    def _next(self, db: Connection, lane: str) -> Turn | None:
        """While an outage holds up a lane's first turn, commands such as `/remind` go ahead of it."""
        first = inbox.first(db, lane)
        if first is None or first.waiting_since is None:
            return first
        return next(filter(self._may_overtake, inbox.in_lane(db, lane)), first)

    def _may_overtake(self, turn: Turn) -> bool:
        if turn.kind != "command" or turn.attempt:
            return False
        name, _ = parse_command(envelope_of(turn).text) or ("", "")
        return (command := self._app.commands.get(name)) is not None and not command.in_order

    async def _sleep(self, turn: Turn, seconds: float) -> None:
        """Until the turn's next try, or until it is stopped or a new turn arrives behind it."""
        lane, store = turn.lane, self._app.store
        woken = self._sleepers[lane] = asyncio.Event()
        self._app.activity.pulse()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while True:
                        woken.clear()
                        waiting = await store.read(inbox.in_lane, lane)
                        has_news = any(not t.waiting_since or self._may_overtake(t) for t in waiting)
                        if has_news or turn.id not in (t.id for t in waiting):
                            return
                        await woken.wait()
        finally:
            del self._sleepers[lane]

    def _seat(self, turn: Turn) -> Seat:
        if turn.lane.startswith("now:"):
            needs = []
        elif turn.kind in self._app.instant_kinds:
            needs = [self._instant_slots]
        elif "envelope" in turn.payload:
            needs = [self._slots]
        else:
            needs = [self._background_slots, self._slots]
        if turn.deaths == LIVES - 1:
            needs.insert(0, self._suspect_slots)
        return Seat(turn.author or turn.scope, *needs)

    async def _take(self, seat: Seat, lane: str) -> None:
        self._without_slot.add(lane)
        if self._app.clustered:  # the node can fetch another lane meanwhile
            self._app.activity.pulse()
        try:
            await seat.take()
        finally:
            self._without_slot.discard(lane)

    async def run(self, turn: Turn, seat: Seat, right: Right | None = None) -> float:
        """One attempt, in a task of its own so that it can be stopped without its lane.

        Returns the pause before the next attempt, if an outage has postponed the turn.
        """
        run = self.running[turn.lane] = Run(self._app, turn, seat)
        attempt = self._attempts[turn.lane] = asyncio.create_task(self._attempt(run, right))
        try:
            await asyncio.wait([attempt])
            if not attempt.cancelled():
                return attempt.result()
        except asyncio.CancelledError:
            attempt.cancel()
            await asyncio.wait([attempt])
            with suppress(Superseded):
                await self._app.store.write(inbox.release, turn)
            raise
        except Superseded:
            log.debug("turn %d was stopped or taken over", turn.id)
        finally:
            del self.running[turn.lane], self._attempts[turn.lane]
            self._app.activity.pulse()
        return 0

    async def _attempt(self, run: Run, right: Right | None) -> float:
        turn, store = run.turn, self._app.store
        current_turn.set(turn.id)
        if turn.deaths >= LIVES:
            log.error("the turn is parked: it died %d times", LIVES)
            await store.write(run.finish, Reply(PARKED, failed=True, reason="it crashed Mynah"), "parked")
            return 0
        await store.write(_claim, turn, right or Right(self._app.locks.owner))
        try:
            reply = await run.perform(self._app.handlers.get(turn.kind, _unknown_kind))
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
        try:
            await self._app.store.write(run.finish, reply)
        except Exception as error:  # the reply's own write failed
            if isinstance(error, Superseded) or run.waits_for(error):
                raise
            reply = replace(Reply.failing(error), only_for=reply.only_for)
            await self._app.store.write(run.finish, reply)
        return reply

    async def _postpone(self, run: Run, error: Exception) -> float:
        """Until this is stored, the attempt would pass for a crash."""
        pauses = back_off(1, 30)
        while True:
            try:
                return await self._app.store.write(run.postpone, error)
            except Exception as failure:
                if not is_storage_outage(failure):
                    raise
            await asyncio.sleep(next(pauses))


def _claim(db: Connection, turn: Turn, right: Right) -> None:
    right.check(db)
    inbox.claim(db, turn, right.owner)


async def _unknown_kind(run: Run) -> Reply:
    raise UserError(f"Nothing here handles work of the kind {run.turn.kind!r}; was a plugin removed?")
