"""Sends what was said to the provider, in background turns.

Only members' own words are sent. A reply can quote other people or the web, and could not be erased for them.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from agent import trust
from agent.context import TurnContext
from agent.models.types import Spender
from bot.app import App
from bot.features.external_memory.providers import ProviderError
from bot.features.external_memory.service import ExternalMemory
from bot.gateway.turns import Reply, Run
from memory import inbox
from memory.knowledge import banks
from memory.knowledge.banks import Bank, BankMessage
from memory.transcripts import Entry
from memory.turn_kinds import TurnKind

LANES = 4  # so a provider that hangs holds no more of the background slots than this
BATCH = 20
MESSAGE_CHARS = 5000
QUIET_SECONDS = 600  # a pause this long ends a session, and failed syncs are retried this often


class SyncRequest(Struct):
    bank: int
    ended: bool  # the bank's session is over


SYNC = TurnKind("external-memory", SyncRequest)


@dataclass
class Sync:
    app: App
    service: ExternalMemory
    provider: str

    async def note_turn(self, context: TurnContext, entries: Sequence[Entry]) -> None:
        ids = [entry.id for entry in entries if entry.role == "user" and entry.searchable]
        turn = context.turn

        def note(db: Connection, author: int) -> None:
            _queue(db, banks.extend(db, self.provider, turn.scope, author, ids, time.time()), "said")

        if ids and turn.author and context.person.is_at_least("member") and not context.scheduled:
            await context.store.write(note, turn.author)

    async def retry_and_end_sessions(self) -> None:
        await self.service.provider()  # loads its SDK before a turn needs it
        await self.queue_unsettled(time.time() - QUIET_SECONDS)

    async def queue_unsettled(self, quiet_since: float) -> None:
        for bank in await self.app.store.read(banks.unsettled, self.provider, quiet_since):
            await self.app.store.write(_queue, bank, f"quiet:{time.time():.0f}", ended=True)

    async def run(self, run: Run, request: SyncRequest) -> Reply:
        principal = await run.principal()
        while (bank := await run.store.read(banks.get, request.bank)) and bank.provider == self.provider:
            messages = await run.store.read(banks.unsent, bank, BATCH)
            session_is_over = messages[0].session != bank.session if messages else request.ended
            try:
                if bank.session and session_is_over:
                    await self._end_session(run, bank)
                elif messages and principal.person.is_at_least("member"):
                    await self._send(run, bank, messages, run.spender(principal, SYNC.name))
                else:
                    await run.step(banks.change, bank, sent=bank.wanted)
                    break
            except ProviderError as error:
                return Reply(failed=True, reason=str(error))
        return Reply()

    async def _end_session(self, run: Run, bank: Bank) -> None:
        await self.service.write(bank, lambda provider: provider.end_session(bank))
        await run.step(banks.change, bank, session=None)

    async def _send(self, run: Run, bank: Bank, unsent: Sequence[BankMessage], spender: Spender) -> None:
        """Sends only the messages of the first session among `unsent`."""
        session = unsent[0].session
        said = [replace(m, text=trust.own_words(m.text)) for m in unsent if m.session == session]
        if messages := [replace(m, text=run.redact(m.text)[:MESSAGE_CHARS]) for m in said if m.text]:
            await self.service.write(bank, lambda provider: provider.sync(bank, messages, spender))
        await run.step(banks.change, bank, sent=said[-1].id, session=session if messages else bank.session)


def _queue(db: Connection, bank: Bank, why: str, ended: bool = False) -> None:
    """Nothing is added if the same request already waits."""
    key = (bank.id, bank.wanted, why)
    turn = SYNC.background(
        SyncRequest(bank.id, ended), queue=bank.id % LANES, key=key, scope=bank.scope, author=bank.author
    )
    if all(waiting.payload != turn.payload or waiting.owner for waiting in inbox.in_lane(db, turn.lane)):
        inbox.add(db, turn)
