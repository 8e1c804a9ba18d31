"""Skills: their tools, their place in the prompt, `/skills`, `/skill-name`, and the learning loop."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct

from agent.agent import Stability
from agent.context import TurnContext
from bot.app import App
from bot.features.skills import commands, offering
from bot.features.skills.config import SkillsConfig
from bot.features.skills.library import Library
from bot.features.skills.tools import skill_tools
from bot.gateway.turns import Reply, Run
from i18n import tr_noop
from memory import inbox
from memory.knowledge.skills import Task
from memory.transcripts import Entry
from memory.turn_kinds import TurnKind

AFTER = ("search",)  # its recall embeds the message, and the hints here reuse that vector
REVIEWED_FROM = 5  # tool calls in a turn


class Reviewed(Struct):
    session: int
    turn: int


REVIEW = TurnKind("skill-review", Reviewed)


async def queue_review(context: TurnContext, entries: Sequence[Entry]) -> None:
    called = [entry.sender for entry in entries if entry.role == "tool"]
    if len(called) < REVIEWED_FROM or "skill_manage" in called or context.scheduled:
        return
    turn = context.turn
    task = Reviewed(context.transcript, turn.id)
    key = (turn.id, context.transcript)
    review = REVIEW.background(task, queue=turn.scope, key=key, scope=turn.scope, author=turn.author)
    await context.store.write(inbox.add, review)


async def run_review(app: App, run: Run, reviewed: Reviewed) -> Reply:
    from bot.features.skills.learning import Review

    principal = await run.principal()
    if not principal.person.may_use("member", "skill_manage"):
        return Reply(reason="only members' tasks are learned from")
    task = Task(run.turn.scope, run.turn.author, reviewed.session, reviewed.turn)
    spender = run.spender(principal, "learning")
    return await Review(app.get(Library), app.models, principal.audience, task, spender).run()


def install(app: App) -> None:
    agent = app.agent
    config = app.settings("skills", SkillsConfig)
    library = Library(app.store, app.searcher, app.home, config, agent.toolbox.names)
    agent.toolbox.add(*skill_tools(library))
    agent.prompt_sections.append((Stability.PER_CHAT, partial(offering.section, library)))
    agent.prompt_sections.append((Stability.PER_CHAT, partial(offering.own_section, library)))
    app.provide(Library, library)
    app.intake.mention_matchers.append(partial(commands.is_invoked, library))
    agent.recallers.append(partial(offering.recall, library))
    app.events.message.listen(partial(commands.attach, app))
    app.events.reload.listen(library.refresh)
    usage = tr_noop("[NAME | approve, reject, rollback or delete NAME]")
    app.commands.add("skills", tr_noop("List and manage skills"), commands.answer, usage=usage)
    app.commands.add_fallback(commands.invoke)
    app.handlers.add(REVIEW, partial(run_review, app))
    if library.config.learn:
        agent.hooks.add("agent_end", queue_review)
        agent.hooks.add("worker_end", queue_review)
