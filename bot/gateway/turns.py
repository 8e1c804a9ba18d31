"""One attempt at one turn: its clock, its reply stream, and the transaction that ends it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Concatenate, ParamSpec, TypeVar

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.models.types import ModelError, Spender
from bot.access import Principal
from bot.errors import UserError
from bot.gateway import silence, waiting
from bot.gateway.incoming import envelope_of
from bot.gateway.rights import Rights
from bot.gateway.slots import SlotReservation
from bot.gateway.stream import ReplyStream
from bot.tasks import Activity
from i18n import english, retold, speaking, tr, tr_noop
from memory import inbox, lanes, ledger, outbox, provenance, sessions, transcripts
from memory.errors import Outage, Refusal, is_storage_outage
from memory.inbox import Superseded, Turn
from memory.outbox import OutboxMessage
from memory.people import Account
from memory.provenance import Source
from memory.reasons import Reason
from memory.scopes import OPERATOR, Audience
from memory.store import Store
from memory.transcripts import Detail, Entry
from scheduler.zones import span_in_words

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")
ANSWERED_IN_PRIVATE = tr_noop(
    "I have answered in our direct chat. If you see nothing there, write to me first."
)
WILL_ANSWER = tr_noop(
    "{cause} I will answer as soon as that is over, and keep trying for an hour. /stop cancels."
)
BLOCKING_CHANNELS = ("terminal", "api")  # whoever writes there can do nothing else until the reply comes


@dataclass
class Reply:
    """What a turn's handler returns. With no text and no file, nothing is sent."""

    text: str = ""
    buttons: Sequence[tuple[str, str]] = ()  # (label, the command that it sends)
    in_place: bool = False  # if a button sent the command, it replaces that button's message
    file: str | None = None  # a path below the home
    voice: bool = False  # the file is speech in Ogg/Opus, for a voice note
    outside: bool = False  # its text is untrusted, such as a script's output
    series: str | None = None  # a newer message of the same series replaces one that is still unsent
    sources: list[Source] = field(default_factory=list)  # what its text was made from; `store` may add more
    failed: bool = False
    reason: str = ""  # why the turn ended so; it is stored for admins, so it never has a person's words
    outage: bool = False  # it failed because an outage outlasted its wait
    only_for: Account | None = None  # it goes to this account's direct chat, and the room is told so
    store: Callable[[Connection], object] | None = None  # runs in the transaction that ends the turn
    afterwards: Callable[[], Awaitable[object]] | None = None  # runs once that is committed

    @classmethod
    def written(cls, write: Callable[[Connection], str]) -> "Reply":
        """A reply whose text is the outcome of the write that ends the turn."""

        def store(db: Connection) -> None:
            reply.text = write(db)

        reply = cls(store=store)
        return reply

    @classmethod
    def failing(cls, error: BaseException) -> "Reply":
        """One plain sentence. Only a fault of Mynah's own is logged."""
        if isinstance(error, Refusal):
            text = retold(str(error))
            text = text if isinstance(error, UserError) else escape_markdown(text)
            return cls(text, failed=True, reason=Reason.REFUSED.text())
        if isinstance(error, ModelError | Outage):
            reason = error.reason if isinstance(error, ModelError) else ""
            return cls(
                retold(str(error)), failed=True, reason=reason or str(error), outage=isinstance(error, Outage)
            )
        log.error("the turn failed", exc_info=error)
        text = tr(
            "Something went wrong on my side, so I could not finish. The operator's log has the details."
        )
        return cls(text, failed=True, reason=Reason.INTERNAL_ERROR.text(type(error).__name__))


def said(entries: Iterable[Entry]) -> str:
    """What the model wrote beside its tool calls is part of the reply."""
    texts = (entry.text.strip() for entry in entries)
    return "\n\n".join(dict.fromkeys(text for text in texts if text and not silence.is_silence(text)))


@dataclass(eq=False, repr=False)
class Run:
    turn: Turn
    _slots: SlotReservation
    stream: ReplyStream
    store: Store
    rights: Rights
    _activity: Activity
    redact: Callable[[str], str]
    _time_limit: float

    def __post_init__(self) -> None:
        turn = self.turn
        self.access = self.rights.access
        self.moved: asyncio.Future[None] = asyncio.get_running_loop().create_future()  # to the background
        self.pauses = 0  # above zero while its clock is stopped
        self.asking = False  # it waits for an answer
        self.attended = True  # somebody could answer a question
        self.has_waited = turn.waiting_since is not None  # for an outage or an answer
        self.ending = False  # its handler has returned
        self.interruptible = False  # its sender's next message stops it
        self.nudged = asyncio.Event()  # set when an answer or another message arrives in its lane
        is_blocking = turn.is_from_person and turn.address.partition(":")[0] in BLOCKING_CHANNELS
        self.wait: waiting.Wait | None = None if is_blocking else waiting.TURN  # through an outage
        # Sent once when it begins to wait, with the outage in place of `{cause}`.
        self.waiting_notice = WILL_ANSWER if turn.is_from_person else ""
        self.audience: Audience | None = None  # in place of the sender's, if its result leaves their scope
        # When it was asked for. After a restore, a reply that was due earlier is marked as a possible repeat.
        self.due: float | None = None
        if turn.is_from_person:  # some platforms give only whole seconds
            self.due = min(envelope_of(turn).time + 1, turn.received)
        self._clock = asyncio.timeout(self._time_limit)
        self._time_left = 0.0

    def step(
        self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]:
        """Write on this turn's behalf; raises `Superseded` if this attempt is no longer the current one."""
        return self.store.write(inbox.step, self.turn, function, *args, **kwargs)

    def principal(self) -> Awaitable[Principal]:
        """The sender's rights at this moment."""
        return self.store.peek(self.principal_in)

    def principal_in(self, db: Connection) -> Principal:
        principal = self.access.principal(db, self.turn.scope, self.turn.author or OPERATOR)
        return replace(principal, audience=self.audience) if self.audience else principal

    def locale_in(self, db: Connection) -> str:
        """That of whoever reads the reply."""
        if self.turn.is_from_person:
            return self.access.locale_of(db, self.turn.scope)
        return self.access.locale_at(db, self.turn.address, self.turn.scope)

    def spender(self, principal: Principal, purpose: str, job: int | None = None) -> Spender:
        """Whose budgets this turn's model calls count against."""
        return Spender(
            purpose=purpose,
            scope=self.turn.scope,
            person=principal.person.account.scope,
            room=principal.room.scope if principal.room else None,
            job=job,
            turn=self.turn.id,
            guest=not principal.person.is_at_least("member"),
        )

    @asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        """Stop the clock and free the slot, while waiting for a person."""
        now = asyncio.get_running_loop().time
        self.pauses += 1
        if self.pauses == 1:
            self._time_left = (self._clock.when() or now()) - now()
            self._clock.reschedule(None)
            self._slots.leave()
            self.stream.rest()
            self._activity.pulse()
        try:
            yield
        finally:
            self.pauses -= 1
        if not self.pauses:
            await self._slots.take()
            self._clock.reschedule(now() + self._time_left)

    def unshown(self, history: Iterable[Entry]) -> list[Entry]:
        """What the model has written in this turn, and the chat has yet to get as a lasting message."""
        shown = self.turn.shown or 0
        written = (entry for entry in history if entry.turn == self.turn.id and entry.role == "assistant")
        return [entry for entry in written if not 0 < entry.id <= shown]  # the last is stored with the reply

    async def send_so_far(self, history: Iterable[Entry]) -> None:
        """Make the reply so far a lasting message, so that it stands above the one that follows."""
        entries = self.unshown(history)
        shown = max((entry.id for entry in entries), default=self.turn.shown)

        def write(db: Connection, preview_id: str | None) -> None:
            inbox.change(db, self.turn, shown=shown)
            if (text := said(entries)) or preview_id:
                # A job's words go to a chat other than their session's.
                sources = [] if self.turn.is_from_person else [entry.source for entry in entries]
                self.post(db, replace(self.message(text), replaces=preview_id), sources)

        await self.stream.give_way(write)
        self.turn.shown = shown

    def waits_for(self, error: BaseException) -> bool:
        """Whether the turn is to be tried again after this error."""
        if is_storage_outage(error):
            return not (self.wait or waiting.TURN).is_over(self.turn.waiting_since)
        return isinstance(error, Outage) and bool(
            self.wait and not self.wait.is_over(self.turn.waiting_since)
        )

    async def guarded(self, work: Awaitable[Reply]) -> Reply:
        """Turn any failure that is not waited out into a reply."""
        try:
            return await work
        except (Exception, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            cancelled = isinstance(error, asyncio.CancelledError) and task and task.cancelling()
            if cancelled or isinstance(error, Superseded) or self.waits_for(error):
                raise
            return Reply.failing(error)

    def postpone(self, db: Connection, error: Exception) -> float:
        """Give the turn back until its next try, and return the pause before that."""
        turn = self.turn
        outage = error if isinstance(error, Outage) else None
        if outage and self.waiting_notice and turn.address and turn.waiting_since is None:
            message = self.interim_message(tr(self.waiting_notice).replace("{cause}", retold(str(outage))))
            message.replaces = turn.preview_id
            inbox.change(db, turn, preview_id=None)
            outbox.add(db, message)
        return waiting.pause(inbox.postpone(db, turn), outage.retry_after if outage else 0)

    async def perform(self, handler: Callable[["Run"], Awaitable[Reply]]) -> Reply:
        try:
            async with self._clock:
                if self.turn.author:
                    await self.rights.refresh(self.turn.author)
                return await self.guarded(handler(self))
        except TimeoutError:
            limit = span_in_words(self._time_limit)
            text = tr("I stopped because this turn reached its time limit of {limit}.", limit=limit)
            return Reply(
                text, failed=True, reason=english("it reached its time limit of {limit}", limit=limit)
            )
        finally:
            await self.stream.close()

    def finish(self, db: Connection, reply: Reply, ending: inbox.Ending | None = None) -> None:
        """The last step, the reply's outbox row and "turn done", as one transaction."""
        turn = self.turn
        inbox.finish(db, turn, ending or ("failed" if reply.failed else "done"), self.redact(reply.reason))
        if self.has_waited:
            outbox.drop_unsent(db, turn.id, self._interim_series)
        if self.has_waited or turn.attempt > 1:
            outbox.close_questions(db, turn.id, tr(outbox.STOPPED))
        if reply.store and reply.only_for:
            with speaking(self.access.locale_of(db, reply.only_for.scope)):
                reply.store(db)
        elif reply.store:
            reply.store(db)
        if lanes.is_long_work(turn.lane) and reply.text:
            self._join_chat(db, reply)
        if account := reply.only_for:
            message = self.message(reply.text, reply.buttons, reply.file)
            message.voice = reply.voice
            self.post(
                db, replace(message, address=account.address, scope=account.scope, answers=""), reply.sources
            )
            reply = Reply(tr(ANSWERED_IN_PRIVATE))
        if turn.address and (reply.text or reply.file or turn.preview_id):
            message = self.message(reply.text, reply.buttons, reply.file)
            message.replaces = turn.preview_id
            message.voice = reply.voice
            message.failed = reply.failed
            message.series = reply.series
            if reply.in_place and turn.is_from_person and not turn.preview_id:
                message.edits = envelope_of(turn).pressed or None
            message.text = ledger.marked_if_unsure(db, message.text, self.due)
            self.post(db, message, reply.sources)

    def _join_chat(self, db: Connection, reply: Reply) -> None:
        """So that people can ask about the result of background work."""
        turn = self.turn
        detail = Detail(untrusted=reply.outside)
        entry = Entry(role="assistant", text=reply.text, author=turn.author, searchable=False, detail=detail)
        session = sessions.current(db, turn.scope, turn.address)
        transcripts.append(db, turn.scope, session.id, [entry.made_from(reply.sources)])

    def post(self, db: Connection, message: OutboxMessage, sources: Sequence[Source]) -> None:
        """Queue a message, which is withdrawn if one of its sources goes before it is sent."""
        outbox.add(db, message)
        provenance.record(db, message.scope or self.turn.scope, Source("outbox", message.id), sources)

    @property
    def _interim_series(self) -> str:
        return f"turn:{self.turn.id}"

    def interim_message(self, text: str, buttons: Sequence[tuple[str, str]] = ()) -> OutboxMessage:
        """A question or a notice, which is dropped if an outage holds it up until the turn has ended."""
        return replace(self.message(text, buttons), series=self._interim_series)

    def message(
        self, text: str, buttons: Sequence[tuple[str, str]] = (), file: str | None = None
    ) -> OutboxMessage:
        """A message from this turn to its own address."""
        turn = self.turn
        return OutboxMessage(
            address=turn.address,
            text=text,
            scope=turn.scope,
            author=turn.author,
            turn=turn.id,
            buttons=list(buttons),
            file=file,
            answers=turn.source_id if self.turn.is_from_person else "",
            bulk=not self.turn.is_from_person,
        )
