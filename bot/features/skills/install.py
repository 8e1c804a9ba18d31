"""Skills: their tools, their place in the prompt, `/skills`, `/skill-name`, and the learning loop."""

from collections.abc import Sequence

from sqlalchemy import Connection

from adapters.envelope import Envelope
from agent.agent import Notes, Stability
from agent.context import TurnContext
from agent.prompt import fenced
from bot.app import App
from bot.commands import Call
from bot.features.skills import commands, offering
from bot.features.skills.config import SkillsConfig
from bot.features.skills.format import slug
from bot.features.skills.library import RESCAN_SECONDS, Library
from bot.features.skills.tools import skill_tools
from bot.gateway.incoming import parse_command
from bot.gateway.turns import Reply, Run
from memory import inbox
from memory.knowledge.skills import Task, listing
from memory.rooms import Room
from memory.scopes import Audience
from memory.search import RELEVANT
from memory.transcripts import Entry

AFTER = ("search",)  # whose recall leaves the message's vector in the cache
REVIEW = "skill-review"
REVIEWED_FROM = 5  # tool calls in a turn
RECALLED = 2  # skills that a worker starts with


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

    async def invoke(self, call: Call[App]) -> Reply | None:
        skill = await self.library.get(call.audience, call.name)
        if skill and skill.for_people:
            return await call.app.responder.answer_message(call.run)
        overheard = call.room and call.room.mention_only and not call.envelope.mentioned
        return Reply(reason="Mynah was not mentioned") if overheard else None

    def is_invoked(self, db: Connection, envelope: Envelope, room: Room) -> bool:
        """Until the folders have been read, any name may be a skill's."""
        command = parse_command(envelope.text)
        if not command[0]:
            return False
        name, scopes = slug(command[0]), Audience(room.scope, shared=room.shared).scopes
        if self.library.scanned is None or name in self.library.by_name:
            return True
        return bool(listing(db, scopes, [name]))

    async def attach(self, context: TurnContext, envelope: Envelope, entry: Entry) -> None:
        """Put the skill beside the `/skill-name` message that invoked it."""
        command = parse_command(envelope.text)
        if context.turn.kind != inbox.COMMAND or self.app.commands.get(command[0]):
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
        from bot.features.skills.learning import Review

        turn, principal = run.turn, await run.principal()
        if not principal.person.is_at_least("member"):
            return Reply(reason="only members' tasks are learned from")
        spender = run.spender(principal, "learning")
        task = Task(turn.scope, turn.author, **turn.payload)
        outcome = await Review(self.library, self.app.models, principal.audience, task, spender).run()
        return Reply(reason=outcome.reason, store=outcome.write)

    def _can_load(self, context: TurnContext) -> bool:
        allowed = context.allows("skill_view")
        return context.has_tools and allowed and "skill_view" not in self.app.agent.config.disabled_tools


def install(app: App) -> None:
    agent = app.agent
    config = app.settings("skills", SkillsConfig)
    library = Library(app.store, app.searcher, app.home, config, agent.toolbox.names, app.config.env)
    skills = Skills(app, library)
    agent.toolbox.add(*skill_tools(library))
    agent.prompt_sections.append((Stability.PER_CHAT, skills.section))
    agent.prompt_sections.append((Stability.PER_CHAT, skills.own_section))
    app.provide(Library, library)
    app.intake.mention_matchers.append(skills.is_invoked)
    agent.recallers.append(skills.recall)
    app.events.message.listen(skills.attach)
    app.events.reload.listen(library.refresh)
    usage = "[NAME | approve, reject, rollback or delete NAME]"
    app.commands.add("skills", "List and manage skills", commands.answer, usage=usage)
    app.commands.add_fallback(skills.invoke)
    app.handlers[REVIEW] = skills.review
    if library.config.learn:
        agent.hooks.add("agent_end", skills.queue_review)
        agent.hooks.add("worker_end", skills.queue_review)
