"""Decides when a conversation is summarised, and stores the result."""

import asyncio
import logging
import time
from dataclasses import dataclass
from weakref import WeakValueDictionary

from msgspec import Struct, field
from msgspec.structs import replace

from agent import trust
from agent.agent import Compactable
from agent.context import TurnContext
from agent.hooks import Hooks
from agent.models.router import Models
from agent.models.tokens import estimate_tokens, tool_tokens
from agent.models.types import ModelError, ModelOutage, Spender
from bot.features.compaction import plan
from bot.features.compaction.plan import TokenBudget
from bot.gateway.turns import Reply, Run
from i18n import english, retold, tr, tr_noop
from memory import compactions, inbox, outbox
from memory.compactions import Round
from memory.inbox import Turn
from memory.lazy import lazy_imports
from memory.outbox import OutboxMessage
from memory.sessions import Summary
from memory.store import Store
from memory.transcripts import Entry
from memory.turn_kinds import TurnKind

with lazy_imports():
    from bot.features.compaction.state import State, load_state, store_round

log = logging.getLogger(__name__)

LIVE_TIMEOUT = 180  # seconds for a round that a turn waits for
BACKGROUND_TIMEOUT = 480
FAILED = tr_noop(
    "I could not summarise the older part of this chat. {cause} Nothing is deleted; I will retry later."
)


class Queued(Struct):
    session: int
    budget: TokenBudget = field(name="room")
    spender: Spender
    address: str  # of the chat, which is told of a failure


COMPACTION = TurnKind("compaction", Queued)


@dataclass
class Request:
    """For one round of compaction."""

    turn: Turn  # whose attempt may store the result
    session: int
    budget: TokenBudget
    spender: Spender
    live: bool = False  # `turn` is the chat's own, and waits for the result
    overflowed: bool = False
    asked: bool = False  # by /compact
    failure: str = ""  # set by the round: what to tell the chat


class Parts(Struct):
    """The head and the tail stay, the middle is summarised, and any copies are added at the end."""

    head: list[Entry]
    middle: list[Entry]
    tail: list[Entry]
    copies: list[Entry] = []


class Summariser:
    """The built-in compactor."""

    def __init__(self, store: Store, models: Models, hooks: Hooks) -> None:
        self._due: dict[int, TokenBudget] = {}  # sessions to summarise in the background once their turn ends
        self._store = store
        self._models = models
        self._hooks = hooks
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def fit(self, conversation: Compactable, overflowed: bool) -> bool:
        context = conversation.context
        session = conversation.session
        in_a_chat = session.id == context.session and not (context.delegated or context.scheduled)
        fixed = estimate_tokens(conversation.system)
        fixed += sum(tool_tokens(tool.spec) for tool in conversation.tools)
        # An overflow may have taught a smaller window.
        model = await self._models.capabilities(context.model) if overflowed else conversation.capabilities
        budget = TokenBudget(model.context, fixed)
        size = plan.history_tokens(session, conversation.history)
        if size <= budget.most and not overflowed:
            if size > budget.history and in_a_chat:
                self._due[session.id] = budget
            return False
        await conversation.settled()
        request = Request(context.turn, session.id, budget, context.spender, live=True)
        async with self._lock(session.id):
            state = await self._store.read(load_state, session.id)
            if state is None:
                return False
            # If a background round has ended meanwhile, it is that one's result which has to fit.
            renewed = state.session.summary != session.summary
            if renewed:
                size = state.tokens
                overflowed = False
            request.overflowed = overflowed or size + fixed > budget.window
            needed = overflowed or size > budget.most
            made = await self._round(request, state) if needed else None
        if request.failure and in_a_chat:
            await context.chat.send(request.failure)
        return made is not None or renewed

    async def queue(self, context: TurnContext, entries: list[Entry]) -> None:
        """Runs once the turn has replied: on a server with one slot, the summary would hold the reply up."""
        if budget := self._due.pop(context.session, None):
            ended = context.turn
            queued = Queued(context.session, budget, context.spender, ended.address)
            turn = COMPACTION.background(
                queued, queue=context.session, key=ended.id, scope=ended.scope, author=ended.author
            )
            await context.store.write(inbox.add, turn)

    async def run_queued(self, run: Run, queued: Queued) -> Reply:
        request = Request(run.turn, queued.session, queued.budget, queued.spender)
        await self.compact(request)
        if request.failure:
            notice = OutboxMessage(
                address=queued.address, text=request.failure, scope=run.turn.scope, bulk=True
            )
            await run.step(outbox.add, notice)
        return Reply()

    async def compact(self, request: Request) -> Round | None:
        """A round outside any chat turn. `None` if there was nothing to do, or it failed."""
        async with self._lock(request.session):
            state = await self._store.read(load_state, request.session)
            if state and (request.asked or state.tokens > request.budget.history):
                return await self._round(request, state)
            return None

    def _lock(self, session: int) -> asyncio.Lock:
        return self._locks.setdefault(session, asyncio.Lock())

    async def _round(self, request: Request, state: State) -> Round | None:
        if (state.backing_off or state.futile) and not (request.asked or request.overflowed):
            return None
        old = state.session.summary
        budget = request.budget
        parts = _divide(request, state)
        if not (middle := trust.without_admins_results(parts.middle)):
            return None
        text = await self._write(request, state, middle)
        if text is None and not request.overflowed:
            return None
        made = Round(outcome="done", covers=middle[-1].id, digested=middle[-1].id)
        made.parent = state.parent.id if state.parent else None
        if text is None:
            from bot.features.compaction.summary import stopgap

            text = stopgap(old.text if old else "", middle, budget.summary)
            made.outcome = "stopgap"
            covered = old.covers if old else middle[0].id - 1
            made.digested = state.parent.digested if state.parent else covered
        untrusted = trust.taints_summary(old, middle)
        head = parts.head[-1].id if parts.head else 0
        summary = Summary(text=text, head=head, covers=made.covers, untrusted=untrusted, made=time.time())
        staying = sum(map(plan.entry_tokens, parts.head + parts.tail + parts.copies))
        made.before = budget.fixed + state.tokens
        made.after = budget.fixed + plan.summary_tokens(summary) + staying
        kept = summary if made.after < made.before else None
        if not kept:
            made.covers = 0  # the round is recorded as having saved nothing, and the history stays as it is
        read = [entry.id for entry in parts.head + state.unread + middle]
        if not await self._store.write(
            inbox.step, request.turn, store_round, state.session, kept, made, read, parts.copies
        ):
            return None
        await self._hooks.notify("after_compaction", state.session, summary)
        return made

    async def _write(self, request: Request, state: State, middle: list[Entry]) -> str | None:
        """The new summary, or `None` after a failure, of which the chat is told once."""
        from bot.features.compaction.summary import summarise

        if state.backing_off and not request.asked:
            return None
        session = state.session
        previous = session.summary.text if session.summary else ""
        entries = trust.without_admins_results(state.unread) + middle
        limit = request.budget.summary
        spender = replace(request.spender, purpose="summary")
        try:
            async with asyncio.timeout(LIVE_TIMEOUT if request.live else BACKGROUND_TIMEOUT):
                await self._hooks.notify("before_compaction", session, middle)
                return await summarise(self._models, spender, previous, entries, limit, state.failures)
        except (ModelError, TimeoutError) as error:
            if isinstance(error, ModelOutage) and not request.live:
                raise  # a background turn waits for the outage to end
            cause = str(error) or english("The model took too long.")
        log.warning("Could not summarise session %d: %s", session.id, cause)
        failed = Round(outcome="failed")
        await self._store.write(inbox.step, request.turn, compactions.add, session.scope, session.id, failed)
        if request.asked or not state.failures:
            request.failure = tr(FAILED, cause=retold(cause))
        return None


def _divide(request: Request, state: State) -> Parts:
    budget = request.budget
    head, rest = state.head, state.rest
    # After a real overflow the estimates were too low, so less is kept than they would allow.
    space = min(budget.history, state.tokens // 2) if request.overflowed or request.asked else budget.history
    if not state.session.summary:
        length = plan.head_length(rest[:-1], min(space // 10, 500))
        head, rest = rest[:length], rest[length:]
    cut = plan.tail_start(rest, space // 4)
    if not request.live:
        cut = min(cut, plan.last_turn_start(rest))  # that turn may still be running
        return Parts(head, rest[:cut], rest[cut:])
    start = next((index for index, entry in enumerate(rest) if entry.turn == request.turn.id), len(rest))
    cut = min(cut, start)
    kept = sum(plan.entry_tokens(entry, 0) for entry in rest[cut:])
    spare = max(budget.most - budget.summary - sum(map(plan.entry_tokens, head)), 100)
    if cut and kept <= spare:
        return Parts(head, rest[:cut], rest[cut:])
    turn = [entry for entry in rest[start:] if entry.turn == request.turn.id]
    return Parts(head, rest, tail=[], copies=plan.restated(turn, min(spare, kept) * 2 // 3))
