"""Runs the agent for a turn, and turns its events into a streamed reply."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from adapters.envelope import Envelope
from agent.agent import Agent
from agent.approvals import digest
from agent.context import TurnContext
from agent.conversation import Conversation, Profile
from agent.loop import Confirmed, Finished, ToolsStarted, run_loop
from agent.models.router import Models
from agent.models.types import Restarted, TextDelta
from bot.access import Principal
from bot.config import ChatConfig
from bot.errors import UserError
from bot.events import Event
from bot.gateway import background, silence
from bot.gateway.chat import AgentRouter, TurnChat, stamp
from bot.gateway.incoming import MESSAGE, envelope_of
from bot.gateway.overheard import add_overheard
from bot.gateway.turns import Reply, Run, said
from bot.tasks import at_most
from i18n import english, tr
from memory import inbox, lanes, locks, outbox, sessions
from memory.identity import connections
from memory.identity.connections import PersonalConnection
from memory.inbox import Turn
from memory.lazy import lazy_imports
from memory.scopes import OPERATOR
from memory.sessions import Session
from memory.transcripts import Detail, Entry

with lazy_imports():
    from bot.gateway.asking import Asker

PIECE_WAIT = 1.5  # seconds to wait for the next piece of an album or a split paste
MOST_PIECES = 30


@dataclass
class Responder:
    _agent: Agent
    _models: Models
    _home: Path
    _config: ChatConfig
    _asker: Asker
    _message_event: Event[[TurnContext, Envelope, Entry], object]
    router: AgentRouter | None = None

    async def answer_message(
        self, run: Run, text: str | None = None, profile: Profile | None = None, again: Entry | None = None
    ) -> Reply:
        """Answer the turn's envelope in its chat's session.

        A command can put `text` in place of its own, or have an earlier message answered `again`.
        """
        incoming = MESSAGE.payload_of(run.turn)
        envelope = incoming.envelope
        run.attended &= not incoming.unattended
        if not profile and self.router:
            profile = self.router.profile_for(run.turn.address, again.text if again else envelope.text)
        if lanes.is_long_work(run.turn.lane):
            conversation, chat = await self._open(run, lanes.run(run.turn.lane, run.turn.id), profile)
            chat.steers = True
            return await _run_agent(run, conversation)
        conversation, chat = await self._open(run, run.turn.address, profile)
        run.stream.begin(envelope.sender.id)
        if not conversation.this_turn:
            await _keep_to_rate_limit(run, self._config.messages_per_minute)
            pieces = await _further_pieces(run, chat, envelope)
            entry = again or await chat.entry([envelope, *map(envelope_of, pieces)])
            entry.text = entry.text if text is None else text
            if not envelope.direct:
                await add_overheard(conversation, envelope, entry)
            await conversation.begin(entry, pieces)
        busy = conversation.session.settings.get("queue", self._config.busy)
        chat.steers = busy == "steer"
        run.interruptible = busy == "interrupt"
        async with background.giving_way(run, conversation, chat, self._config.background_seconds, busy):
            return await _run_agent(run, conversation)

    async def answer_prompt(
        self,
        run: Run,
        prompt: str,
        profile: Profile | None = None,
        *,
        purpose: str = "job",
        job: int | None = None,
        untrusted: bool = False,
    ) -> Reply:
        """Run a prompt that nobody just typed, in a fresh session, with the rights of the turn's author."""
        conversation, _ = await self._open(run, lanes.run(run.turn.lane, run.turn.id), profile, purpose, job)
        if not conversation.this_turn:
            person = conversation.context.person
            detail = Detail(context=stamp(time.time(), person), untrusted=untrusted)
            await conversation.begin(
                Entry(role="user", text=prompt, sender=person.name, searchable=False, detail=detail)
            )
        return await _run_agent(run, conversation)

    async def open_context(
        self, run: Run, lane: str, purpose: str = "chat", job: int | None = None
    ) -> tuple[TurnContext, TurnChat]:
        """The context of a turn in the current session of `lane`."""
        turn = run.turn

        def look_up(db: Connection) -> tuple[Principal, Session | None, list[Turn], list[PersonalConnection]]:
            works = inbox.in_background(db, lane) if lane == turn.address else []
            principal = run.principal_in(db)
            connected = connections.in_reach(db, principal.audience, principal.room is None)
            return principal, sessions.find_current(db, turn.scope, lane), works, connected

        principal, session, works, connected = await run.store.peek(look_up)
        if principal.person.role is None:
            raise UserError(
                tr("That was not done: the person or room that asked for it no longer has access.")
            )
        start = locks.under(_start_session, locks.scope(turn.scope))
        session = session or await run.store.write_unsynced(start, turn, lane)
        chat = TurnChat(run, self._asker, self._agent.config.approvals, self._message_event, self.router)
        chat.context = TurnContext(
            store=run.store,
            models=self._models,
            chat=chat,
            turn=turn,
            person=principal.person,
            audience=principal.audience,
            spender=run.spender(principal, purpose, job),
            session=session.id,
            home=self._home,
            direct=principal.room is None,
            scheduled=not run.turn.is_from_person,
            background=[work for work in works if work.is_from_person],
            connections=connected,
        )
        return chat.context, chat

    async def _open(
        self, run: Run, lane: str, profile: Profile | None, purpose: str = "chat", job: int | None = None
    ) -> tuple[Conversation, TurnChat]:
        context, chat = await self.open_context(run, lane, purpose, job)
        if context.direct and not context.person.is_at_least("member"):
            raise UserError(tr("As a guest, you can talk to me only in rooms. /export and /erase work here."))
        await self._agent.hooks.notify("before_agent_start", context)
        return await Conversation.open(self._agent, context, profile or Profile()), chat


def _start_session(db: Connection, turn: Turn, lane: str) -> Session:
    inbox.change(db, turn, state="running")
    return sessions.current(db, turn.scope, lane)


async def _run_agent(run: Run, conversation: Conversation) -> Reply:
    hooks = conversation.agent.hooks
    context = conversation.context
    so_far = conversation.this_turn
    taken = await hooks.first("before_agent_reply", context, so_far[0].text) if len(so_far) == 1 else None
    if taken is None:
        last = await _stream(run, conversation)
    else:
        conversation.remember(last := Entry(role="assistant", text=taken))
    await conversation.settled()
    if run.turn.is_from_person:
        text = said(run.unshown(conversation.history))
        silent = silence.is_silence(last.text)
    else:
        text = last.text
        silent = silence.is_silent_report(last.text)
    last.searchable &= not silent
    # It will be read without its session.
    last.detail.untrusted = not run.turn.is_from_person and context.tainted

    def store(db: Connection) -> None:
        reply.sources.clear()  # a write that was rolled back runs again, with new ids
        if last.text:
            conversation.append(db, [last])
        if last.text and not run.turn.is_from_person:  # it goes to a chat other than its session's
            reply.sources.append(last.source)
        elif lanes.is_long_work(run.turn.lane):
            reply.sources += [e.source for e in conversation.this_turn if e.role == "assistant" and e.text]
            reply.outside = context.tainted

    reply = Reply(
        "" if silent else text,
        buttons=conversation.buttons,
        reason=english("the model chose to stay silent") if silent else "",
        store=locks.under(store, locks.scope(run.turn.scope)),
        afterwards=lambda: hooks.notify("agent_end", context, conversation.this_turn),
    )
    return reply


async def _stream(run: Run, conversation: Conversation) -> Entry:
    earlier = writing = ""
    async with aclosing(run_loop(conversation)) as events:
        async for event in events:
            match event:
                case TextDelta():
                    if not writing:  # a question may have sent it since the tools began
                        earlier = said(run.unshown(conversation.history))
                    writing += event.text
                    if not silence.may_become_silence(writing):
                        run.stream.show(f"{earlier}\n\n{writing}" if earlier else writing)
                case Restarted():
                    writing = ""
                case ToolsStarted():
                    writing = ""
                    run.stream.show(
                        said(run.unshown(conversation.history)), tuple(dict.fromkeys(event.names))
                    )
                case Confirmed():
                    await _confirm(run, conversation, event.entries)
                case Finished():
                    return event.entry
    raise AssertionError("the loop ends with Finished")


async def _confirm(run: Run, conversation: Conversation, entries: Sequence[Entry]) -> None:
    """In a message of its own, since the rest of the turn may take long, or fail."""
    message = run.message("\n\n".join(dict.fromkeys(entry.text for entry in entries)), conversation.buttons)
    message.key = digest(run.turn.id, entries[0].id)
    conversation.buttons = []
    if not MESSAGE.payload_of(run.turn).unattended:  # such a caller reads only the reply
        await run.send_so_far(conversation.history)
    await run.step(outbox.add_once, message)


async def _keep_to_rate_limit(run: Run, limit: int) -> None:
    author = run.turn.author
    if author is None or author == OPERATOR:
        return
    recent = await run.store.peek(inbox.recent_endings, author, 60)
    if len(recent) >= limit:
        wait = recent[-limit] + 60 - time.time()
        if wait > 5:
            notice = tr(
                "I answer {limit} messages a minute for each person; yours is next, in {seconds} s.",
                limit=limit,
                seconds=math.ceil(wait),
            )
            await run.store.write(outbox.add, run.message(notice))
        async with run.paused():
            await asyncio.sleep(wait)


async def _further_pieces(run: Run, chat: TurnChat, envelope: Envelope) -> list[Turn]:
    pieces: list[Turn] = []
    while envelope.continued and len(pieces) < MOST_PIECES:
        run.nudged.clear()
        if waiting := (await chat.waiting_messages())[len(pieces) :]:
            following = envelope_of(waiting[0])
            if following.time - envelope.time > 2 * PIECE_WAIT:
                break
            pieces.append(waiting[0])
            envelope = following
            continue
        await at_most(PIECE_WAIT, run.nudged.wait())
        if not run.nudged.is_set():
            break
    return pieces
