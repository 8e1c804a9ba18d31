"""Handing work to an agent, a worker or a recipe, and having the result reviewed.

Each attempt and each review is a sub-agent whose name is derived from the call. So after a crash, the same
code runs again, finds the finished ones under their names, and goes on from there.
"""

import re
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from agent.agent import Agent
from agent.config import Positive
from agent.context import TurnContext
from agent.conversation import Profile
from agent.prompt import PERSONA, fenced
from agent.tools.base import Result, ToolError
from bot.features.delegation.service import UNATTENDED, Report, run_subagent
from bot.features.teams.roster import PERSON, Recipe, Roster
from i18n import english, tr
from i18n.answers import yes_or_no
from memory.chats.questions import Question
from memory.transcripts import Entry
from memory.work.jobs import Job

ACCEPT = english("Accept")
REDO = english("Redo")
REVIEW_KEY = "review:"
EVIDENCE_CHARS = 12_000
REVIEW_PROMPT = (
    "Review the result below against the task and its acceptance criteria. Believe only what the evidence "
    "or your own checks bear out, and change nothing. Begin your answer with PASS or FAIL. "
    "After FAIL, say exactly what must be put right."
)
ADDRESSED = re.compile(r"\s*(?:@([\w-]+)|([\w-]+)[:,](?!\S))")
# PASS or FAIL at the start of a line, but not in an echo of the instruction "PASS or FAIL".
VERDICT = re.compile(
    r"^\W*(?:(?i:verdict)\W+)?(PASS|FAIL|(?i:pass|fail)(?=[^\w ]|$))(?:ED)?\b(?!\W+(?:or|/))", re.M
)


class TeamsConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    hops: Positive = 4  # how often work may be passed on, from agent to agent or from task to task
    claim_minutes: Positive = 30  # a task's claim expires after this long, unless it is renewed


class Review(NamedTuple):
    passed: bool | None  # `None` if there was no review
    feedback: str = ""
    untrusted: bool = False


def passes(review: str) -> bool:
    """A review that is unclear, or that fails any point, is no pass."""
    return {word.upper() for word in VERDICT.findall(review)} == {"PASS"}


def evidence(history: list[Entry]) -> str:
    """What the worker did, as the transcript has it rather than as the worker tells it."""
    lines = []
    for entry in history:
        lines += [f"call: {call.name} {call.arguments[:500]}" for call in entry.detail.tool_calls]
        if entry.role == "tool":
            lines.append(f"{'failed' if entry.detail.failed else 'result'}: {entry.text[:1500]}")
    return "\n".join(lines)[-EVIDENCE_CHARS:] or "It used no tool."


class Team:
    """Also the gateway's `AgentRouter`, and the `Reviewer` of jobs."""

    def __init__(self, agent: Agent, config: TeamsConfig) -> None:
        self.agent = agent
        self.config = config
        self.claim_seconds = 60 * config.claim_minutes
        self.roster = Roster()

    def profile_for(self, address: str, text: str) -> Profile | None:
        agent = self.roster.workers.get(self.named_in(text) or self.roster.bound_to(address))
        return agent.profile if agent else None

    def named_in(self, text: str) -> str:
        """The agent that a message opens with, as in "@ada" or "Ada,"."""
        found = ADDRESSED.match(text)
        name = (found[1] or found[2]).lower() if found else ""
        return name if self.roster.is_resident(name) else ""

    def choices(self) -> list[str]:
        """Who can review a result."""
        return [*self.roster.workers, PERSON]

    async def run(self, context: TurnContext, job: Job, prompt: str, untrusted: bool) -> Result:
        """Run a job that has a reviewer."""
        recipe = Recipe(name=job.lane, description="", text=prompt, model=job.model, review=job.review)
        return await self.perform(context, recipe, "", f"turn{context.turn.id}", untrusted)

    def leads(self, context: TurnContext) -> bool:
        """Mynah and the resident agents hand work on; workers and plain sub-agents do not."""
        return bool(self.roster.members) and (not context.delegated or self.roster.is_resident(context.agent))

    def recipe(self, name: str) -> Recipe:
        """Work for an agent or a worker is a recipe with no text and no review."""
        name = name.strip().lstrip("@").lower()
        if name not in self.roster.members:
            raise ToolError(f"Nobody is called {name!r:.80}. There are: {', '.join(self.roster.members)}.")
        return self.roster.recipes.get(name) or Recipe(name=name, description="", text="", worker=name)

    async def perform(
        self, context: TurnContext, recipe: Recipe, request: str, key: str, untrusted: bool = False
    ) -> Result:
        """`key` is unique within the turn, and the same after a restart."""
        task = "\n\n".join(filter(None, (recipe.text, request)))
        brief = task
        profile = self._profile(context, recipe.worker, recipe.model)
        for attempt in range(1, recipe.attempts + 1):
            name = f"{key}.{attempt}"
            report = await run_subagent(self.agent, context, name, brief, profile, untrusted=untrusted)
            if not report.context:
                return report
            review = await self._review(context, recipe.review, name, task, report)
            untrusted = report.untrusted or review.untrusted
            if review.passed:
                await self.agent.hooks.notify("worker_end", report.context, report.history)
                return report
            if review.passed is None:
                break
            earlier = f"{fenced('result', report.text)}\n{fenced('evidence', evidence(report.history))}"
            brief = f"{task}\n\n{earlier}\nThat attempt of yours was rejected. Redo it.\n{review.feedback}"
        outcome = "Not reviewed" if review.passed is None else f"Rejected in review {attempt} time(s)"
        text = f"{outcome}. {review.feedback}\n\nThe last result, which is not accepted:\n\n{report.text}"
        return Result(text, report.sources, failed=True, untrusted=untrusted)

    async def section(self, context: TurnContext) -> str:
        guest = context.direct and context.person.role == "guest"
        if guest or not context.has_tools or not self.leads(context):
            return ""
        others = [member for member in self.roster.members.values() if member.name != context.agent]
        lines = [f"- {member.name}: {member.description}" for member in others]
        advice = "Use hand_off to wait for work, task_board for work that can wait."
        return "\n".join(["# Your team", advice, *lines])

    def _profile(self, context: TurnContext, name: str, model: str = "") -> Profile:
        worker = self.roster.workers.get(name)
        profile = worker.profile if worker else Profile(agent="sub-agent", tools=context.only_tools)
        return replace(
            profile,
            persona=f"{profile.persona or PERSONA}\n\n{UNATTENDED} Your last message is the result.",
            model=model or profile.model or context.model,
            steps=profile.steps or self.agent.config.subagent_steps,
            searchable=False,
        )

    async def _review(
        self, context: TurnContext, reviewer: str, name: str, task: str, report: Report
    ) -> Review:
        if not reviewer:
            return Review(True)
        if reviewer == PERSON:
            silent = report.text.strip() == "[SILENT]"  # nothing would be delivered, so nobody is asked
            return Review(True) if silent else await _ask_person(context, name, task, report)
        if reviewer not in self.roster.workers:
            return Review(None, f"Its reviewer, {reviewer}, no longer exists.")
        case = [
            fenced("task", task),
            fenced("result", report.text),
            fenced("evidence", evidence(report.history)),
        ]
        prompt = "\n\n".join([REVIEW_PROMPT, *case])
        profile = replace(self._profile(context, reviewer), recall=False)
        review = await run_subagent(
            self.agent, context, f"{name}.review", prompt, profile, untrusted=report.untrusted
        )
        return Review(None if review.failed else passes(review.text), review.text, review.untrusted)


async def _ask_person(context: TurnContext, name: str, task: str, report: Report) -> Review:
    used = [entry.sender for entry in report.history if entry.role == "tool"]
    tools = ", ".join(f"`{tool}` × {used.count(tool)}" for tool in dict.fromkeys(used)) or tr("none")
    text = tr(
        "Please review this.\n\n**Task**\n\n{task}\n\n**Result**\n\n{result}\n\n"
        "**Tools used:** {tools}\n\nTo have it redone with your feedback, write `/redo FEEDBACK`.",
        task=task,
        result=report.text,
        tools=tools,
    )
    answer = await context.chat.ask(Question(key=f"{REVIEW_KEY}{name}", text=text, options=[ACCEPT, REDO]))
    if answer is None:
        return Review(None, "Nobody answered in time.")
    accepted = answer == ACCEPT or bool(yes_or_no(answer))
    return Review(accepted, "" if answer == REDO else answer)
