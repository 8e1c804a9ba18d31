"""Skills: their tools, their place in the prompt, `/skills`, `/skill-name`, and the learning loop."""

from collections.abc import Sequence

from sqlalchemy import Connection

from adapters.envelope import Envelope
from agent.agent import Notes
from agent.context import TurnContext
from agent.prompt import fenced
from agent.skills import offering
from agent.skills.config import SkillsConfig
from agent.skills.format import slug
from agent.skills.library import RESCAN_SECONDS, Library
from agent.tools.skills import skill_tools
from bot.app import App
from bot.commands import Call, parse_command
from bot.gateway.answering import answer_message
from bot.gateway.turns import Reply, Run
from memory import inbox
from memory.rooms import Room
from memory.scopes import Audience
from memory.search import RELEVANT
from memory.skills import Task, listing
from memory.transcripts import Entry

REVIEW = "skill-review"
REVIEWED_FROM = 5  # tool calls in a turn
RECALLED = 2  # skills that a worker starts with


def open_library(app: App) -> Library:
    """Call `refresh` on it before listing it."""
    config = app.settings("skills", SkillsConfig)
    return Library(app.store, app.searcher, app.home, config, app.agent.toolbox.names, app.config.env)


class Skills:
    def __init__(self, app: App, library: Library) -> None:
        self.app = app
        self.library = library

    async def section(self, context: TurnContext) -> str:
        return await offering.index(self.library, context.audience) if self._can_load(context) else ""

    async def own_section(self, context: TurnContext) -> str:
        """The skills that an agent's or a worker's file names."""
        named = [await self.library.get(context.audience, name) for name in context.skills]
        return (await offering.loaded(self.library, context, filter(None, named))).text

    async def recall(self, context: TurnContext, text: str) -> Notes | None:
        if context.delegated and context.agent:  # it has one task, so it gets whole skills rather than hints
            await self.library.refresh(RESCAN_SECONDS)
            near = await self.library.related(context.audience, text[:2000], RECALLED, least=RELEVANT)
            fitting = [skill for skill, _ in near if skill.name not in context.skills]
            return await offering.loaded(self.library, context, fitting)
        found = self._can_load(context) and await offering.hints(self.library, context.audience, text)
        return offering.notes("Skills that may fit:", found) if found else None

    async def command(self, call: Call) -> Reply:
        from bot.features.skills.commands import answer

        return await answer(self.library, call)

    async def invoke(self, call: Call) -> Reply | None:
        skill = await self.library.get(call.audience, call.name)
        if skill and skill.for_people:
            return await answer_message(call.run)
        overheard = call.room and call.room.mention_only and not call.envelope.mentioned
        return Reply(reason="Mynah was not mentioned") if overheard else None

    def is_invoked(self, db: Connection, envelope: Envelope, room: Room) -> bool:
        """Until the folders have been read, any name may be a skill's."""
        if not (command := parse_command(envelope.text)):
            return False
        name, scopes = slug(command[0]), Audience(room.scope, shared=room.shared).scopes
        if self.library.scanned is None or name in self.library.by_name:
            return True
        return bool(listing(db, scopes, [name]))

    async def attach(self, context: TurnContext, envelope: Envelope, entry: Entry) -> None:
        """Put the skill beside the `/skill-name` message that invoked it."""
        command = context.turn.kind == "command" and parse_command(envelope.text)
        if not command or self.app.commands.get(command[0]):
            return
        if skill := await self.library.get(context.audience, command[0]):
            text = await offering.load(self.library, context, skill)
            entry.detail.context += f"\n{fenced('skill', text)}\n\n[Follow that skill for this request.]"
            entry.made_from(skill.sources, "skill")

    async def queue_review(self, context: TurnContext, entries: Sequence[Entry]) -> None:
        called = [entry.sender for entry in entries if entry.role == "tool"]
        if len(called) < REVIEWED_FROM or "skill_manage" in called or context.scheduled:
            return
        turn = context.turn
        task = {"session": context.session, "turn": turn.id}
        review = inbox.background(
            REVIEW, turn.scope, (turn.id, context.session), turn.scope, turn.author, **task
        )
        await context.store.write(inbox.add, review)

    async def review(self, run: Run) -> Reply:
        from agent.learning.skills import Review

        turn, standing = run.turn, await run.standing()
        if not standing.person.is_at_least("member"):
            return Reply(reason="only members' tasks are learned from")
        spender = run.spender(standing, "learning")
        task = Task(turn.scope, turn.author, **turn.payload)
        outcome = await Review(self.library, self.app.models, standing.audience, task, spender).run()
        return Reply(reason=outcome.reason, store=outcome.write)

    def _can_load(self, context: TurnContext) -> bool:
        allowed = context.allows("skill_view")
        return context.has_tools and allowed and "skill_view" not in self.app.agent.config.disabled_tools


def install(app: App) -> None:
    library, agent = open_library(app), app.agent
    skills = Skills(app, library)
    agent.toolbox.add(*skill_tools(library))
    agent.prompt_sections.append((20, skills.section))
    agent.prompt_sections.append((21, skills.own_section))
    agent.library = library
    app.intake.summons.append(skills.is_invoked)
    agent.recallers.append(skills.recall)
    app.readers.append(skills.attach)
    app.on_reload.append(library.refresh)
    usage = "[NAME | approve, reject, rollback or delete NAME]"
    app.commands.add("skills", "List and manage skills", skills.command, usage=usage)
    app.commands.fallbacks.append(skills.invoke)
    app.handlers[REVIEW] = skills.review
    if library.config.learn:
        agent.hooks.add("agent_end", skills.queue_review)
        agent.learners.append(skills.queue_review)
