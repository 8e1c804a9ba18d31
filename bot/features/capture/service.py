"""The turn that reviews a scope's new messages for facts."""

import logging
from collections.abc import Iterable

from sqlalchemy import Connection

from agent.models.types import ContentFiltered, ContextOverflow, Spender
from bot.access import Access, Principal
from bot.app import App
from bot.gateway.turns import Reply, Run
from memory import people, watermarks
from memory.knowledge import backlogs, facts
from memory.knowledge.backlogs import Backlog
from memory.lazy import lazy_imports
from memory.turn_kinds import NoPayload, TurnKind

with lazy_imports():
    from bot.features.capture.extraction import Capture

log = logging.getLogger(__name__)

BATCH = 40  # messages in one review
CAPTURE = TurnKind("capture", NoPayload)


def waiting(db: Connection, scope: int) -> tuple[Backlog, list[facts.Fact]]:
    return backlogs.for_capture(db, scope, BATCH), facts.unchecked(db, scope, BATCH)


async def review(app: App, run: Run, _: NoPayload) -> Reply:
    scope = run.turn.scope
    backlog, unchecked = await app.store.read(waiting, scope)
    authors = {said.author for said in backlog.said} | {fact.author for fact in unchecked}
    members = await app.store.read(_members, app.access, scope, authors)
    # A model too small for tools would make facts up.
    if members and (await app.models.capabilities(auxiliary=True)).tools:
        principal = next(iter(members.values()))
        room = scope if principal.room else None
        person = None if room else principal.id
        spender = Spender(purpose="capture", scope=scope, person=person, room=room, turn=run.turn.id)
        capture = Capture(app.searcher, app.models, run.turn, principal.audience, spender, direct=not room)
        try:
            await capture.run(unchecked, [said for said in backlog.said if said.author in members])
        except (ContextOverflow, ContentFiltered):
            log.warning("some messages were not reviewed for facts: the auxiliary model does not take them")

    def finish(db: Connection) -> None:
        watermarks.advance(db, "capture", scope, backlog.through)
        for fact in unchecked:
            facts.change(db, fact.id, unchecked=False)

    return Reply(store=finish)


def _members(
    db: Connection, access: Access, scope: int, authors: Iterable[int | None]
) -> dict[int, Principal]:
    principals = (access.principal(db, scope, one) for one in authors if one and people.linked(db, one))
    return {principal.id: principal for principal in principals if principal.person.is_at_least("member")}
