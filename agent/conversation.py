"""A session as one turn sees it: the frozen prompt, the history, and the storing of each step."""

import asyncio
import hashlib
import logging
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from functools import partial
from typing import Self

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from agent import prompt, refusals
from agent.agent import Agent
from agent.context import TurnContext
from agent.models.types import (
    Capabilities,
    Choice,
    ContentFiltered,
    ContextOverflow,
    ModelError,
    ModelEvent,
    Request,
    Restarted,
)
from agent.refusals import Part, Prompt, Search
from agent.tools.base import Tool
from i18n import retold, tr, tr_noop
from memory import inbox, locks, provenance, sessions, transcripts
from memory.chats import outside
from memory.inbox import Superseded, Turn
from memory.scopes import OPERATOR
from memory.sessions import Epoch, Session, Summary
from memory.transcripts import Entry

log = logging.getLogger(__name__)
IDLE_SECONDS = 3600  # after this pause a provider's cache is gone anyway, so the prompt is built anew
DRIVEN_WINDOW = 7  # messages; on a CPU, each one that is not cached delays the reply
MOST_SEARCHES = 3  # for what a provider refuses, in one step
REFUSED_REQUEST = tr_noop(
    "I have left your message out of this chat, so that we can go on. Try putting it differently."
)
REFUSED_PARTS = tr_noop("{cause} {parts}, so I am going on without that. Nothing is deleted.")


class Profile(Struct, frozen=True, kw_only=True):
    """How a run differs from an ordinary chat turn."""

    agent: str = ""  # the name of a resident agent or a worker
    persona: str = ""  # in place of SOUL.md
    model: str = ""
    tools: tuple[str, ...] | None = None  # only these; a name may end in *
    skills: tuple[str, ...] = ()  # put in the prompt in full
    steps: int = 0
    recall: bool = True
    searchable: bool = True  # whether its messages can be found later
    opened_by_model: bool = False  # a model wrote its opening message, as it does a sub-agent's


class Conversation:
    capabilities: Capabilities
    epoch: Epoch
    tools: list[Tool]

    def __init__(self, agent: Agent, context: TurnContext, session: Session, profile: Profile) -> None:
        self.agent = agent
        self.context = context
        self.session = session
        self.profile = profile
        self.buttons: list[tuple[str, str]] = []  # of the confirmations that the chat has yet to see
        self._refused_items: set[str] = set()  # lines of the system prompt
        self._storing: list[asyncio.Future[None]] = []

    @classmethod
    async def open(cls, agent: Agent, context: TurnContext, profile: Profile) -> Self:
        session, context.history[:], context.summary = await context.store.peek(_load, context.session)
        context.transcript = session.id
        context.session = session.settings.get(sessions.CONTINUES, session.id)
        context.agent, context.skills = profile.agent, profile.skills
        context.opened_by_model = context.delegated or profile.opened_by_model
        conversation = cls(agent, context, session, profile)
        await conversation._settle_prompt()
        return conversation

    @property
    def history(self) -> list[Entry]:
        """The head, if there is a summary, and all that follows the summary."""
        return self.context.history

    @property
    def system(self) -> str:
        system = self.epoch.system
        for heading, body in self._unstored.items():
            before, found, after = system.rpartition(heading)
            system = f"{before}{found}\n{body}{after}" if found else system
        system = refusals.without_lines(system, self._refused_items) if self._refused_items else system
        return "\n\n".join(filter(None, [system, *self._closing]))

    @property
    def this_turn(self) -> list[Entry]:
        return [entry for entry in self.history if entry.turn == self.context.turn.id]

    async def begin(self, entry: Entry, joined: Sequence[Turn] = ()) -> None:
        """Add the message that the turn answers, with what is recalled for it."""
        entry.detail.refused_by = entry.detail.notes_refused_by = ""  # one that is retried gets a new chance
        notes = []
        for recall in self.agent.recallers if self.profile.recall else ():
            try:
                found = await recall(self.context, entry.text)
            except Exception:  # a turn without notes is better than none
                log.exception("recall failed")
                continue
            if found and found.text:
                notes.append(found.text)
                entry.made_from(found.sources, "notes")
                entry.detail.untrusted |= found.untrusted
        notes.append(self.agent.toolbox.cued(self.context, entry.text))
        entry.detail.notes = "\n".join(filter(None, [*notes, entry.detail.notes]))
        if noted := entry.sources.get("notes"):
            entry.detail.untrusted |= await self.context.store.read(outside.is_among, noted)
        if joined:
            entry.made_from(provenance.rows("inbox", joined))
        # The model call need not wait for the disk: until this is stored, the inbox holds the message.
        self._storing.append(storing := self._add([entry], joined, synced=bool(joined)))
        storing.add_done_callback(_mark_retrieved)

    async def add(self, entries: Sequence[Entry], joined: Sequence[Turn] = ()) -> None:
        """Store a step. `joined` are waiting turns whose messages are among the entries."""
        await self.settled()
        await self._add(entries, joined, synced=True)

    async def settled(self) -> None:
        """Wait until all of `history` is stored, and so has ids."""
        while self._storing:
            await self._storing.pop(0)

    def remember(self, entry: Entry) -> None:
        """Make an entry part of this turn, without storing it."""
        entry.turn, entry.author = self.context.turn.id, self.context.turn.author
        entry.searchable &= self.profile.searchable
        self.history.append(entry)

    def append(self, db: Connection, entries: Sequence[Entry]) -> None:
        transcripts.append(db, self.session.scope, self.session.id, entries)

    def move_to(self, session: Session) -> None:
        """Store the turn's further steps in a session that continues this one."""
        self.session = session
        self.context.transcript = session.id

    def request(self, forbid_tools: bool = False) -> Request:
        return self._request_for(self._prompt(), forbid_tools)

    def ask_model(self, forbid_tools: bool) -> AsyncGenerator[ModelEvent]:
        if self.context.window:
            return self.agent.drivers[self.capabilities.name](self.context, self.request())
        return self._call_model(forbid_tools)

    async def _call_model(self, forbid_tools: bool) -> AsyncGenerator[ModelEvent]:
        await self._compact(overflowed=False)
        searches = 0
        while True:
            try:
                stream = self.context.models.stream(self.request(forbid_tools), self.context.spender)
                async with aclosing(stream) as events:
                    async for event in events:
                        yield event
                return
            except ContextOverflow:
                if not await self._compact(overflowed=True):
                    raise
            except ModelError as error:
                searches += 1
                if searches > MOST_SEARCHES or not await self._recover(error, forbid_tools):
                    raise
            yield Restarted()

    async def follow_settings(self) -> None:
        """Pick up a `/model` or `/think` that was given during the turn, and any removal of its words."""
        stored = await self.context.store.peek(sessions.get, self.session.id)
        if not stored or not stored.epoch:
            await self.reload()
        elif stored.settings != self.session.settings:
            self.session.settings = stored.settings
            await self._settle_prompt()

    async def is_outdated(self) -> bool:
        """Whether the stored prompt was discarded, as happens when a removal touches the session."""
        stored = await self.context.store.peek(sessions.get, self.session.id)
        return not stored or not stored.epoch

    async def reload(self) -> None:
        await self.settled()
        context = self.context
        self.session, self.history[:], context.summary = await context.store.read(_load, self.session.id)
        await self._settle_prompt()

    def _prompt(self) -> Prompt:
        entries, summary = self.context.view()
        return Prompt(self.system, summary, refusals.without_refused(entries, self.capabilities.name))

    def _request_for(self, shown: Prompt, forbid_tools: bool) -> Request:
        context = self.context
        entries = refusals.with_answers(shown.entries, context.turn.id)
        return Request(
            system=shown.system,
            messages=prompt.messages(
                entries, shown.summary, self.epoch.after, context.home, self.capabilities.tools
            ),
            tools=[tool.spec for tool in self.tools],
            forbid_tools=forbid_tools,
            model=context.model,
            effort=self.session.settings.get("effort", ""),
            cache_key=f"session-{self.session.id}",
        )

    async def _recover(self, error: ModelError, forbid_tools: bool) -> bool:
        """Rid the prompt of what caused the error. Returns whether another call may now work."""
        context = self.context
        await self.settled()
        search = Search(context, self._prompt(), partial(self._request_for, forbid_tools=forbid_tools), error)
        try:
            culprits = await search.culprits()
        except refusals.TooLong as overflow:
            await context.models.overflowed(overflow.request)
            return await self._compact(overflowed=True)
        if not culprits:
            return culprits is not None
        await self._leave_out(search, culprits)
        asks = [e for e in self._prompt().entries if e.role == "user" and e.turn == context.turn.id]
        if asks and all(ask.text == refusals.LEFT_OUT for ask in asks):
            final = ModelError(f"{retold(str(error))} {tr(REFUSED_REQUEST)}")
            final.reason = error.reason
            raise final
        if not (context.delegated or context.scheduled):
            filtered = isinstance(error, ContentFiltered)
            cause = tr("My model's content filter blocks") if filtered else tr("My model's provider refuses")
            await context.chat.send(tr(REFUSED_PARTS, cause=cause, parts=search.describe(culprits)))
        return True

    async def _leave_out(self, search: Search, culprits: Sequence[Part]) -> None:
        model, session = self.capabilities.name, self.session.id
        items, lines = search.lines(culprits, "item"), search.lines(culprits, "summary")

        def store(db: Connection) -> None:
            transcripts.mark(db, [e.id for e in search.entries(culprits, "entry")], refused_by=model)
            transcripts.mark(db, [e.id for e in search.entries(culprits, "notes")], notes_refused_by=model)
            stored = sessions.get(db, session)
            if stored and (summary := stored.summary) and lines:
                text = refusals.without_lines(summary.text, lines)
                sessions.set_summary(db, session, replace(summary, text=text))

        await self.context.step(store)
        self._refused_items |= items
        await self.reload()
        if items:  # for the rest of the epoch
            epoch = replace(self.epoch, system=refusals.without_lines(self.epoch.system, items))
            await self.context.step(sessions.set_epoch, session, epoch)

    async def _compact(self, overflowed: bool) -> bool:
        compactor = self.agent.compactor
        if compacted := compactor is not None and await compactor.fit(self, overflowed):
            await self.reload()
        return compacted

    def _add(self, entries: Sequence[Entry], joined: Sequence[Turn], synced: bool) -> asyncio.Future[None]:
        def store(db: Connection) -> None:
            self.append(db, entries)
            for turn in joined:
                inbox.join(db, turn, self.context.turn)

        for entry in entries:
            self.remember(entry)
        turn = self.context.turn
        write = self.context.store.write if synced else self.context.store.write_unsynced
        return write(locks.under(inbox.step, locks.scope(turn.scope)), turn, store)

    async def _choose_model(self) -> None:
        context = self.context
        choice = await context.models.chat_choice(self.session.settings, context.spender)
        chosen = choice.model if choice else self.profile.model
        context.model = await self.agent.hooks.rewrite("before_model_resolve", context, text=chosen)
        if context.model != chosen:  # plugins are the operator's
            choice = Choice(context.model, OPERATOR)
        if choice:
            context.spender = replace(context.spender, choice=choice)
        # The call checks this too, but merely asking about an embedded model would download it.
        await context.models.require_allowed(context.model, context.spender)

    async def _settle_prompt(self) -> None:
        """Keep the stored epoch while it fits; otherwise begin one."""
        agent, context, session = self.agent, self.context, self.session
        await self._choose_model()
        self.capabilities = await context.models.capabilities(context.model)
        context.has_tools = self.capabilities.tools
        context.small_model = self.capabilities.small
        is_driven = self.capabilities.name in agent.drivers and not (
            context.scheduled or context.opened_by_model
        )
        context.window = DRIVEN_WINDOW if is_driven else 0
        context.only_tools = self.profile.tools
        self.tools = agent.toolbox.offered(context) if self.capabilities.tools else []
        bodies = {heading: await section(context) for heading, section in agent.unstored_sections.items()}
        self._unstored = {heading: body for heading, body in bodies.items() if body}
        self._closing = [await section(context) for section in agent.closing_sections]
        role = context.person.role if context.direct else None
        covered = context.summary and context.summary.covers
        names = [tool.name for tool in self.tools]
        made_for = (role, context.audience, names, covered, self.profile.persona, context.skills)
        basis = hashlib.blake2b(repr(made_for).encode(), digest_size=8).hexdigest()
        this_turn = self.this_turn
        idle = not this_turn and self.history and time.time() - self.history[-1].time > IDLE_SECONDS
        if session.epoch and session.epoch.basis == basis and not idle:
            self.epoch = context.epoch = session.epoch
            return
        layers = await asyncio.to_thread(prompt.own_layers, context, self.capabilities, self.profile.persona)
        layers += [await section(context) for _, section in sorted(agent.prompt_sections, key=lambda s: s[0])]
        system = await agent.hooks.rewrite(
            "before_prompt_build", context, text="\n\n".join(filter(None, [*layers, *self._unstored]))
        )
        after = this_turn[0].id - 1 if this_turn else self.history[-1].id if self.history else 0
        self.epoch = context.epoch = session.epoch = Epoch(
            system=system, basis=basis, after=after, began=time.time()
        )
        begin = locks.under(_begin_epoch, locks.scope(session.scope))
        self._storing.append(context.store.write_unsynced(begin, context.turn, session.id, self.epoch))


def _mark_retrieved(storing: asyncio.Future[None]) -> None:
    """A stopped turn never awaits its write, and asyncio would log the unretrieved exception."""
    if not storing.cancelled():
        storing.exception()


def _begin_epoch(db: Connection, turn: Turn, session: int, epoch: Epoch) -> None:
    """Skipped if a removal has superseded this attempt, whose prompt may hold the removed text."""
    if inbox.is_current(db, turn):
        sessions.set_epoch(db, session, epoch)


def _load(db: Connection, session_id: int) -> tuple[Session, list[Entry], Summary | None]:
    """Until it needs a summary of its own, background work also sees what its chat had said before it."""
    session = sessions.get(db, session_id)
    if session is None:  # it was erased
        raise Superseded
    history = _in_view(db, session)
    continued = session.settings.get(sessions.CONTINUES)
    if continued and history and not session.summary and (chat := sessions.get(db, continued)):
        earlier = [entry for entry in _in_view(db, chat) if entry.id < history[0].id]
        return session, earlier + history, chat.summary
    return session, history, session.summary


def _in_view(db: Connection, session: Session) -> list[Entry]:
    if summary := session.summary:
        head = transcripts.after(db, session.id, 0, summary.head)
        return head + transcripts.after(db, session.id, summary.covers)
    return transcripts.after(db, session.id)
