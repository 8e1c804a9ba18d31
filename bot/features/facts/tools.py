"""The tools with which the model keeps facts."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from agent.tools.base import Arguments, Result, Shorthand, Tool, ToolError, tool
from bot.access import Principal
from bot.gateway.chat import actor_of
from i18n import tr
from memory import outbox
from memory.knowledge import facts
from memory.knowledge.facts import Fact, Target
from memory.lazy import lazy_imports
from memory.outbox import OutboxMessage
from memory.search import SIMILAR, Searcher

with lazy_imports():
    from bot.features.facts import service

RESHARE = "To change it for the others too, call share_fact with `replaces`."


class Saved(Struct, frozen=True):
    text: str
    is_new: bool = True
    replaced: Sequence[Fact] = ()
    advice: str = ""  # what the model should still do or say
    named: Sequence[Fact] = ()  # in the advice

    def for_model(self) -> Result:
        done = "Saved." if self.is_new else "Already known."
        if self.replaced:
            done = f"Saved, in place of: {service.numbered(self.replaced)}"
        return Result(self.advice or done, [fact.source for fact in (*self.replaced, *self.named)])


def fact_tools(searcher: Searcher) -> list[Tool]:
    async def keep(context: TurnContext, text: str, target: Target, replaced: str | None) -> Saved:
        actor = await _member(context)
        text = service.checked(text)
        near = await searcher.related("fact", context.audience, text, 3, timeout=0)
        similar = [fact_id for fact_id, score in near if score >= SIMILAR]
        return await context.step(_save, context, actor, target, text, replaced, similar)

    @tool("write", role="child", delegable=False, everyday=True, short_for=Shorthand("memory", _as_add))
    async def remember_fact(context: TurnContext, fact: str, replaces: str = "") -> Result:
        """Save a lasting fact or preference. replaces: words of an outdated one."""
        # A small model fills in every argument, so it is not trusted to remove a fact in passing.
        replaced = None if context.small_model else replaces or None
        saved = await keep(context, fact, "user" if context.direct else "memory", replaced)
        if saved.advice and not context.small_model:
            return saved.for_model()
        lines = [tr("✅ Remembered: {fact}", fact=escape_markdown(service.shortened(saved.text)))]
        lines += [
            tr("In place of: {fact}", fact=escape_markdown(service.shortened(old.text)))
            for old in saved.replaced
        ]
        return Result("\n".join(lines), [fact.source for fact in saved.replaced], confirms=True)

    @tool("write", role="child", delegable=False, everyday=True, short_for=Shorthand("memory", _as_remove))
    async def forget_fact(context: TurnContext, fact: str) -> Result:
        """Erase a saved fact, named by some of its words."""
        await _remove(context, fact)
        return Result(tr("✅ Forgotten, with the words that stated it."), confirms=True)

    @tool("write", delegable=False, rare=True)
    async def memory(
        context: TurnContext,
        action: Literal["add", "replace", "remove"],
        target: Target = "memory",
        content: str = "",
        old_text: str = "",
    ) -> Result:
        """Keep one short, lasting fact. target: user (about them) or memory (other notes).
        old_text: a phrase of the fact to replace or remove."""
        if action != "remove":
            saved = await keep(context, content, target, old_text if action == "replace" else None)
            return saved.for_model()
        from memory.removal.passages import MARK

        has_asked = await _remove(context, old_text or content)
        asked = " The user has been shown what else matches, and decides on that." if has_asked else ""
        return Result(
            f"Removed, with the words that stated it; these now read {MARK}. Do not repeat them.{asked}"
        )

    return [remember_fact, forget_fact, memory]


def _as_add(arguments: Arguments) -> Arguments:
    old = arguments["replaces"]
    return {
        "action": "replace" if old else "add",
        "target": "user",
        "content": arguments["fact"],
        "old_text": old,
    }


def _as_remove(arguments: Arguments) -> Arguments:
    return {"action": "remove", "target": "user", "content": "", "old_text": arguments["fact"]}


async def _member(context: TurnContext) -> Principal:
    if context.delegated or not context.person.is_at_least("member"):
        raise ToolError("Not saved: guests and sub-agents cannot change memory.")
    return await actor_of(context)


def _save(
    db: Connection,
    context: TurnContext,
    actor: Principal,
    target: Target,
    text: str,
    replaced: str | None,
    similar: list[int],
) -> Saved:
    audience = context.audience
    if target == "user" and not context.direct:
        text = service.attributed(text, context.person.name)
    near = facts.get(db, audience, similar)
    old = []
    # With nothing to replace, the new fact is still kept.
    if replaced is not None and (found := facts.matching(db, audience, replaced) if replaced else near):
        old = [service.only(found, replaced)]
    shared = old[0] if old and old[0].is_shared else None
    twin = facts.same(db, audience, text)
    if twin and twin.scope != audience.scope and (shared or not old):
        return Saved(text, is_new=False)
    asked = [e.source for e in context.history if e.role == "user" and e.turn == context.turn.id]
    related = [other for other in near if shared or other not in old]
    # The model sees this call in its history, so its prompt can stay as it is.
    service.remember(db, actor, text, target, replaces=old, related=related, sources=asked, refresh=False)
    if shared:
        how = (
            RESHARE if shared.author in context.person.scopes else "Whoever shared the old one can change it."
        )
        return Saved(text, advice=f"Saved for this chat only. {how}")
    if facts.copied(db, old):
        return Saved(text, replaced=old, advice=f"Saved. The old one is still shared. {RESHARE}")
    if old or twin or not near:
        return Saved(text, is_new=not twin, replaced=old)
    advice = f"Saved. If that outdates one of these, replace it:\n{service.numbered(near)}"
    return Saved(text, advice=advice, named=near)


async def _remove(context: TurnContext, wanted: str) -> bool:
    """Returns whether the chat was asked about other matches."""
    from bot.features.facts import forgetting

    actor = await _member(context)
    turn = context.turn
    store = context.store
    fact = service.only(await store.read(facts.matching, context.audience, wanted), wanted)
    outcome = await forgetting.forget(store, context.home, actor, fact, wanted, turn.id)
    if not (outcome.matches or outcome.with_others) or not turn.address:
        return False
    text, buttons = forgetting.question(outcome)
    message = OutboxMessage(
        address=turn.address, text=text, buttons=buttons, scope=turn.scope, author=turn.author
    )
    await context.step(outbox.add, message)
    return True
