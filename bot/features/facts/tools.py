"""The tool with which the model keeps facts."""

from typing import Literal

from sqlalchemy import Connection

from agent.context import TurnContext
from agent.tools.base import Result, Tool, ToolError, tool
from bot.access import Principal
from bot.features.facts import service
from bot.gateway.chat import actor_of
from memory import outbox
from memory.knowledge import facts
from memory.knowledge.facts import Target
from memory.outbox import OutboxMessage
from memory.scopes import SHARED
from memory.search import SIMILAR, Searcher


def memory_tool(searcher: Searcher) -> Tool:
    @tool("write", delegable=False)
    async def memory(
        context: TurnContext,
        action: Literal["add", "replace", "remove"],
        target: Target = "memory",
        content: str = "",
        old_text: str = "",
    ) -> Result:
        """Keep one short, lasting fact. target: user (about them) or memory (other notes).
        old_text: a phrase of the fact to replace or remove."""
        if context.delegated or not context.person.is_at_least("member"):
            raise ToolError("Not saved: guests and sub-agents cannot change memory.")
        actor = await actor_of(context)
        if action == "remove":
            return await _remove(context, actor, old_text or content)
        text = service.checked(content)
        near = await searcher.related("fact", context.audience, text, 3, timeout=0)
        similar = [fact_id for fact_id, score in near if score >= SIMILAR]
        replaced = old_text if action == "replace" else None
        return await context.step(_save, context, actor, target, text, replaced, similar)

    return memory


def _save(
    db: Connection,
    context: TurnContext,
    actor: Principal,
    target: Target,
    text: str,
    replaced: str | None,
    similar: list[int],
) -> Result:
    audience = context.audience
    if target == "user" and not context.direct:
        text = service.attributed(text, context.person.name)
    near = facts.get(db, audience, similar)
    old = []
    # With nothing to replace, the new fact is still kept.
    if replaced is not None and (found := facts.matching(db, audience, replaced) if replaced else near):
        old = [service.only(found, replaced)]
    shared = old[0] if old and old[0].scope == SHARED else None
    twin = facts.same(db, audience, text)
    if twin and twin.scope != audience.scope and (shared or not old):
        return Result("Already known.")
    asked = [e.source for e in context.history if e.role == "user" and e.turn == context.turn.id]
    related = [other for other in near if shared or other not in old]
    # The model sees this call in its history, so its prompt can stay as it is.
    service.remember(db, actor, text, target, replaces=old, related=related, sources=asked, refresh=False)
    if shared:
        how = f"an admin sends `/forget #{shared.id}`, then `/share` with the new words"
        return Result(f"Saved for this chat only. To change it for everyone, {how}.")
    if old:
        return Result(f"Saved, in place of: {service.numbered(old)}", [other.source for other in old])
    if twin:
        return Result("Already known.")
    if near:
        hint = f"Saved. If that outdates one of these, replace it:\n{service.numbered(near)}"
        return Result(hint, [other.source for other in near])
    return Result("Saved.")


async def _remove(context: TurnContext, actor: Principal, wanted: str) -> Result:
    from bot.features.facts import forgetting
    from memory.removal.passages import MARK

    turn = context.turn
    store = context.store
    fact = service.only(await store.read(facts.matching, context.audience, wanted), wanted)
    outcome = await forgetting.forget(store, context.home, actor, fact, wanted, turn.id)
    removed = f"Removed, with the words that stated it; these now read {MARK}. Do not repeat them."
    if not (outcome.matches or outcome.with_others) or not turn.address:
        return Result(removed)
    text, buttons = forgetting.question(outcome)
    message = OutboxMessage(
        address=turn.address, text=text, buttons=buttons, scope=turn.scope, author=turn.author
    )
    await context.step(outbox.add, message)
    return Result(f"{removed} The user has been shown what else matches, and decides on that.")
