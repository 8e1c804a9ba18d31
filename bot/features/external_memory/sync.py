"""Sends what was said to the provider, in background turns.

Only members' own words are sent. A reply can quote other people or the web, and could not be erased for them.
"""

import time
from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Connection

from agent.context import TurnContext
from agent.models.types import Spender
from bot.features.external_memory.service import ExternalMemory
from bot.gateway.turns import Reply, Run
from memory import inbox
from memory.knowledge import banks
from memory.knowledge.banks import Bank, Said
from memory.transcripts import Entry

KIND = "external-memory"
LANES = 4  # so a provider that hangs holds no more of the background slots than this
BATCH = 20
MESSAGE_CHARS = 5000
QUIET_SECONDS = 600  # a pause this long ends a session; what could not be sent is tried again as often


class Sync:
    def __init__(self, service: ExternalMemory) -> None:
        self.service, self.app, self.config = service, service.app, service.config

    async def note_turn(self, context: TurnContext, entries: Sequence[Entry]) -> None:
        ids = [entry.id for entry in entries if entry.role == "user" and entry.searchable]
        turn = context.turn

        def note(db: Connection, author: int) -> None:
            _queue(db, banks.extend(db, self.config.provider, turn.scope, author, ids, time.time()), "said")

        if ids and turn.author and context.person.is_at_least("member") and not context.scheduled:
            await context.store.write(note, turn.author)

    async def keep_up(self) -> None:
        await self.service.provider()
        await self.queue_unsettled(time.time() - QUIET_SECONDS)

    async def queue_unsettled(self, quiet_since: float) -> None:
        for bank in await self.app.store.read(banks.unsettled, self.config.provider, quiet_since):
            await self.app.store.write(_queue, bank, f"quiet:{time.time():.0f}", ended=True)

    async def run(self, run: Run) -> Reply:
        store, turn, principal = self.app.store, run.turn, await run.principal()
        spender = run.spender(principal, KIND)
        while True:
            bank = await store.read(banks.get, turn.payload["bank"])
            if not bank or bank.provider != self.config.provider:
                return Reply()
            said = await store.read(banks.unsent, bank, BATCH)
            session_is_over = said[0].session != bank.session if said else turn.payload["ended"]
            if bank.session and session_is_over:
                problem = await self._end_session(run, bank)
            elif said and principal.person.is_at_least("member"):
                problem = await self._send(run, bank, said, spender)
            else:
                await run.step(banks.change, bank, sent=bank.wanted)
                return Reply()
            if problem:
                return Reply(failed=True, reason=problem)

    async def _end_session(self, run: Run, bank: Bank) -> str:
        if not (problem := await self.service.write(bank, lambda provider: provider.end_session(bank))):
            await run.step(banks.change, bank, session=None)
        return problem

    async def _send(self, run: Run, bank: Bank, unsent: Sequence[Said], spender: Spender) -> str:
        """The messages of the first session among `unsent`."""
        session = unsent[0].session
        said = [
            replace(m, text=self.app.redact(m.text)[:MESSAGE_CHARS]) for m in unsent if m.session == session
        ]
        if not (
            problem := await self.service.write(bank, lambda provider: provider.sync(bank, said, spender))
        ):
            await run.step(banks.change, bank, sent=said[-1].id, session=session)
        return problem


def _queue(db: Connection, bank: Bank, why: str, ended: bool = False) -> None:
    occasion = (bank.id, bank.wanted, why)
    turn = inbox.background(
        KIND, bank.id % LANES, occasion, bank.scope, bank.author, bank=bank.id, ended=ended
    )
    if all(waiting.payload != turn.payload or waiting.owner for waiting in inbox.in_lane(db, turn.lane)):
        inbox.add(db, turn)
