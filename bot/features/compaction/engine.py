"""Decides when a conversation is summarised, and stores the result."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from msgspec.structs import replace

from agent import trust
from agent.agent import Compactable
from agent.hooks import Hooks
from agent.models.router import Models
from agent.models.tokens import estimate_tokens, tool_tokens
from agent.models.types import ModelError, ModelOutage, Spender
from bot.features.compaction import plan
from bot.features.compaction.plan import TokenBudget
from bot.features.compaction.state import State, load_state, store_round
from memory import compactions, inbox
from memory.compactions import Round
from memory.inbox import Turn
from memory.sessions import Summary
from memory.store import Store
from memory.transcripts import Entry

log = logging.getLogger(__name__)

PATIENCE, BACKGROUND_PATIENCE = 180, 480  # seconds for one round
FAILED = "I could not summarise the older part of this chat. {cause} Nothing is deleted; I will retry later."


@dataclass(kw_only=True)
class Job:
    """One round of compaction."""

    turn: Turn  # whose attempt may store the result
    session: int
    room: TokenBudget
    spender: Spender
    tell: Callable[[str], Awaitable[None]]  # reaches the people in the chat
    live: bool = False  # `turn` is the chat's own, and waits for the result
    overflowed: bool = False
    asked: bool = False  # by /compact


@dataclass
class Parts:
    """The head and the tail stay, the middle is summarised, and any copies are added at the end."""

    head: list[Entry]
    middle: list[Entry]
    tail: list[Entry]
    copies: list[Entry] = field(default_factory=list)


class Summariser:
    """The built-in compactor."""

    def __init__(self, store: Store, models: Models, hooks: Hooks) -> None:
        self.due: dict[int, TokenBudget] = {}  # sessions to summarise in the background once their turn ends
        self._store, self._models, self._hooks = store, models, hooks
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def fit(self, conversation: Compactable, overflowed: bool) -> bool:
        context, session = conversation.context, conversation.session
        fixed = estimate_tokens(conversation.epoch.system)
        fixed += sum(tool_tokens(tool.spec) for tool in conversation.tools)
        # An overflow may have taught a smaller window.
        window = (
            await self._models.capabilities(context.model) if overflowed else conversation.capabilities
        ).context
        room, size = TokenBudget(window, fixed), plan.history_tokens(session, conversation.history)
        if size <= room.most and not overflowed:
            if size > room.history and not (context.delegated or context.scheduled):
                self.due[session.id] = room
            return False

        async def tell(text: str) -> None:
            if not (context.scheduled or context.delegated):
                await context.chat.send(text)

        await conversation.settled()
        job = Job(
            turn=context.turn, session=session.id, room=room, spender=context.spender, tell=tell, live=True
        )
        async with self._lock(session.id):
            state = await self._store.read(load_state, session.id)
            if state is None:
                return False
            # If a background round has ended meanwhile, it is that one's result which has to fit.
            renewed = state.session.summary != session.summary
            if renewed:
                size, overflowed = state.tokens, False
            job.overflowed = overflowed or size + fixed > window
            needed = overflowed or size > room.most
            return (needed and await self._round(job, state) is not None) or renewed

    async def compact(self, job: Job) -> Round | None:
        """A round outside any chat turn. `None` if there was nothing to do, or it failed."""
        async with self._lock(job.session):
            state = await self._store.read(load_state, job.session)
            if state and (job.asked or state.tokens > job.room.history):
                return await self._round(job, state)
            return None

    def _lock(self, session: int) -> asyncio.Lock:
        return self._locks.setdefault(session, asyncio.Lock())

    async def _round(self, job: Job, state: State) -> Round | None:
        if (state.backing_off or state.futile) and not (job.asked or job.overflowed):
            return None
        old, room, parts = state.session.summary, job.room, _divide(job, state)
        if not (middle := trust.without_admins_results(parts.middle)):
            return None
        text = await self._write(job, state, middle)
        if text is None and not job.overflowed:
            return None
        made = Round(outcome="done", covers=middle[-1].id, digested=middle[-1].id)
        made.parent = state.parent.id if state.parent else None
        if text is None:
            from bot.features.compaction.summary import stopgap

            text, made.outcome = stopgap(old.text if old else "", middle, room.summary), "stopgap"
            covered = old.covers if old else middle[0].id - 1
            made.digested = state.parent.digested if state.parent else covered
        untrusted = trust.taints_summary(old, middle)
        head = parts.head[-1].id if parts.head else 0
        summary = Summary(text=text, head=head, covers=made.covers, untrusted=untrusted, made=time.time())
        staying = sum(map(plan.entry_tokens, parts.head + parts.tail + parts.copies))
        made.before = room.fixed + state.tokens
        made.after = room.fixed + plan.summary_tokens(summary) + staying
        kept = summary if made.after < made.before else None
        if not kept:
            made.covers = 0  # it counts as a poor round, and the history stays as it is
        read = [entry.id for entry in parts.head + state.unread + middle]
        if not await self._store.write(
            inbox.step, job.turn, store_round, state.session, kept, made, read, parts.copies
        ):
            return None
        await self._hooks.notify("after_compaction", state.session, summary)
        return made

    async def _write(self, job: Job, state: State, middle: list[Entry]) -> str | None:
        """The new summary, or `None` after a failure, of which the chat is told once."""
        from bot.features.compaction.summary import summarise

        if state.backing_off and not job.asked:
            return None
        session, old = state.session, state.session.summary
        spender = replace(job.spender, purpose="summary")
        try:
            async with asyncio.timeout(PATIENCE if job.live else BACKGROUND_PATIENCE):
                await self._hooks.notify("before_compaction", session, middle)
                previous, entries = (
                    old.text if old else "",
                    trust.without_admins_results(state.unread) + middle,
                )
                return await summarise(
                    self._models, spender, previous, entries, job.room.summary, state.failures
                )
        except (ModelError, TimeoutError) as error:
            if isinstance(error, ModelOutage) and not job.live:
                raise  # its turn waits
            cause = str(error) or "The model took too long."
        log.warning("Could not summarise session %d: %s", session.id, cause)
        await self._store.write(
            inbox.step, job.turn, compactions.add, session.scope, session.id, Round(outcome="failed")
        )
        if job.asked or not state.failures:
            await job.tell(FAILED.format(cause=cause))
        return None


def _divide(job: Job, state: State) -> Parts:
    room, head, rest = job.room, state.head, state.rest
    # After a real overflow the estimates were too low, so less is kept than they would allow.
    space = min(room.history, state.tokens // 2) if job.overflowed or job.asked else room.history
    if not state.session.summary:
        length = plan.head_length(rest[:-1], min(space // 10, 500))
        head, rest = rest[:length], rest[length:]
    cut = plan.tail_start(rest, space // 4)
    if not job.live:
        cut = min(cut, plan.last_turn_start(rest))  # that turn may still be running
        return Parts(head, rest[:cut], rest[cut:])
    start = next((index for index, entry in enumerate(rest) if entry.turn == job.turn.id), len(rest))
    cut = min(cut, start)
    kept = sum(plan.entry_tokens(entry, 0) for entry in rest[cut:])
    spare = max(room.most - room.summary - sum(map(plan.entry_tokens, head)), 100)
    if cut and kept <= spare:
        return Parts(head, rest[:cut], rest[cut:])
    turn = [entry for entry in rest[start:] if entry.turn == job.turn.id]
    return Parts(head, rest, tail=[], copies=plan.restated(turn, min(spare, kept) * 2 // 3))
