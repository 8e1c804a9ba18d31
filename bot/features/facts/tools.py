"""The tool with which the model keeps facts."""

from typing import Literal

from sqlalchemy import Connection

from agent.context import TurnContext
from agent.tools.base import Result, Tool, ToolError, tool
from bot.features.facts import service
from memory import inbox, outbox
from memory.knowledge import facts
from memory.knowledge.facts import Fact, Target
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
        if action == "remove":
            return await _remove(context, old_text or content)
        text = service.checked(content)
        near = await searcher.related("fact", context.audience, text, 3, patience=0)
        similar = [fact_id for fact_id, score in near if score >= SIMILAR]
        replaced = old_text if action == "replace" else None
        return await context.store.write(
            inbox.step, context.turn, _save, context, target, text, replaced, similar
        )

    return memory


def _save(
    db: Connection, context: TurnContext, target: Target, text: str, replaced: str | None, similar: list[int]
) -> Result:
    audience = context.audience
    if target == "user" and not context.direct:
        text = service.attributed(text, context.person.name)
    near = facts.get(db, audience, similar)
    old = []
    if replaced is not None:
        # With nothing to replace, the new fact is still kept.
        found = facts.matching(db, audience, replaced) if replaced else near
        if found:
            old = [service.only(found, replaced)]
    asked = [e.source for e in context.history if e.role == "user" and e.turn == context.turn.id]
    # Nobody has seen these words yet, so they stay in this chat.
    shared = old.pop() if old and old[0].scope == SHARED else None
    scope = audience.scope
    twin = facts.same(db, audience, text)
    if twin and not old and twin.scope != scope:
        return Result("Already known.")
    fact = Fact(
        scope=scope,
        text=text,
        target=target,
        author=context.person.account.scope,
        related=[other.id for other in near if other not in old],
        unchecked=not (old or shared),
    )
    facts.add(db, fact, [other.id for other in old], asked)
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


async def _remove(context: TurnContext, wanted: str) -> Result:
    from bot.features.facts import forgetting
    from memory.removal.passages import MARK

    turn, store = context.turn, context.store
    fact = service.only(await store.read(facts.matching, context.audience, wanted), wanted)
    service.check_may_change(context.person, fact)
    asker = forgetting.in_chat(context.person, context.audience, turn.id)
    outcome = await forgetting.forget(store, context.home, asker, fact, wanted)
    removed = f"Removed, with the words that stated it; these now read {MARK}. Do not repeat them."
    if not (outcome.matches or outcome.with_others) or not turn.address:
        return Result(removed)
    text, buttons = forgetting.question(outcome)
    letter = OutboxMessage(
        address=turn.address, text=text, buttons=buttons, scope=turn.scope, author=turn.author
    )
    await store.write(inbox.step, turn, outbox.add, letter)
    return Result(f"{removed} The user has been shown what else matches, and decides on that.")
