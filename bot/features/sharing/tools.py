"""The tools that share and withdraw. The sender is always shown the exact text first."""

from functools import partial

from agent.context import TurnContext
from agent.tools.base import Result, Tool, ToolError, tool
from bot.features.skills.service import Library
from bot.gateway.chat import actor_of
from memory.knowledge import facts
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.facts.service import only
    from bot.features.sharing import readers, service, skill_sharing
    from bot.features.sharing.service import Outcome

when_asked = partial(tool, "write", rare=True, delegable=False, when=lambda context: not context.scheduled)


def sharing_tools(library: Library) -> list[Tool]:
    @when_asked()
    async def share_fact(
        context: TurnContext, fact: str, to: str = "household", replaces: str = ""
    ) -> Result:
        """Let all members ("household"), or a group, know one of the sender's facts from now on.
        fact: a new one, or words of a saved one. replaces: words of an outdated shared one."""
        actor = await actor_of(context)
        store = context.store
        found = await store.read(service.shareable, actor, fact)
        old = await store.read(service.shared_by, actor, replaces) if replaces else []
        what = only(found, fact) if found or fact.startswith("#") else fact
        others = await readers.called(context, to)
        return _confirmed(
            await context.step(await service.share_fact(context, what, others, seen=False, replaces=old))
        )

    @when_asked()
    async def share_skill(context: TurnContext, name: str, to: str = "household") -> Result:
        """Give all members ("household"), or a group, a copy of one of the sender's skills."""
        step = await skill_sharing.share_skill(context, library, name, await readers.called(context, to))
        return _confirmed(await context.step(step))

    @when_asked()
    async def unshare(context: TurnContext, what: str) -> Result:
        """Stop sharing (withdraw) a fact, named by some of its words, or a skill. The sender keeps it."""
        actor = await actor_of(context)
        store = context.store
        if skills := await store.read(skill_sharing.shared_by, actor, what) if what.strip() else []:
            theirs = [skill for skill in skills if skill.author in actor.person.scopes]
            done = [await skill_sharing.withdraw_skill(context, library, skill) for skill in theirs]
        else:
            found = await store.read(service.shared_by, actor, what) if what.strip() else []
            if len({facts.digest(fact.text) for fact in found}) > 1:
                only(found, what)
            done = [await service.withdraw_fact(context, fact) for fact in found]
        if not done:
            raise ToolError("The sender has shared nothing like that. They can type /unshare for a list.")
        return _confirmed(Outcome("\n".join(outcome.text for outcome in done)))

    return [share_fact, share_skill, unshare]


def _confirmed(outcome: Outcome) -> Result:
    return Result(f"✅ {outcome.text}", outcome.sources, confirms=True, buttons=outcome.buttons)
