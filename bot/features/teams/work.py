"""Handing work to an agent, a worker or a recipe, and having the result reviewed.

Each attempt and each review is a sub-agent whose name follows from the call. So after a crash the same code
runs again, finds what is finished, and goes on from there.
"""

import re
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from agent.agent import Agent
from agent.context import TurnContext
from agent.conversation import Profile
from agent.prompt import PERSONA, fenced
from agent.tool_calls import together
from agent.tools.base import Result, Tool, ToolError
from bot.features.delegation.service import ALONE, MOST_TASKS, Report, combined, run_subagent
from bot.features.teams.roster import PERSON, Recipe, Roster
from memory.chats.questions import Question

ACCEPT, REDO = "Accept", "Redo"
REVIEW_KEY = "review:"
EVIDENCE_CHARS = 12_000
REVIEWING = (
    "Review the result below against the task and its acceptance criteria. Believe only what the evidence "
    "or your own checks bear out, and change nothing. Begin your answer with PASS or FAIL. "
    "After FAIL, say exactly what must be put right."
)
VERDICT = re.compile(
    r"^\W*(?:(?i:verdict)\W+)?(PASS|FAIL|(?i:pass|fail)(?=[^\w ]|$))(?:ED)?\b(?!\W+(?:or|/))", re.M
)


class Assignment(Struct):
    to: str
    task: str


class Verdict(NamedTuple):
    passed: bool | None  # `None` if there was no review
    feedback: str = ""
    untrusted: bool = False


def passes(review: str) -> bool:
    """A review that is unclear, or that fails any point, is no pass."""
    return {word.upper() for word in VERDICT.findall(review)} == {"PASS"}


def evidence(report: Report) -> str:
    """What the worker did, as the transcript has it rather than as the worker tells it."""
    lines = []
    for entry in report.run.history if report.run else ():
        lines += [f"call: {call.name} {call.arguments[:500]}" for call in entry.detail.tool_calls]
        if entry.role == "tool":
            lines.append(f"{'failed' if entry.detail.failed else 'result'}: {entry.text[:1500]}")
    return "\n".join(lines)[-EVIDENCE_CHARS:] or "It used no tool."


class Team:
    def __init__(self, agent: Agent, hops: int = 0) -> None:
        self.agent = agent
        self.hops = hops
        self.roster = Roster()

    def profile_for(self, address: str, text: str) -> Profile | None:
        return self.roster.answering(address, text)

    def named_in(self, text: str) -> str:
        return self.roster.named_in(text)

    def leads(self, context: TurnContext) -> bool:
        """Mynah and the resident agents hand work on; workers and plain sub-agents do not."""
        return bool(self.roster.members) and (not context.delegated or self.roster.is_resident(context.agent))

    def recipe(self, name: str) -> Recipe:
        """Work for an agent or a worker is a recipe with no text and no review."""
        name = name.strip().lstrip("@").lower()
        if name not in self.roster.members:
            raise ToolError(f"Nobody is called {name!r:.80}. There are: {', '.join(self.roster.members)}.")
        return self.roster.recipes.get(name) or Recipe(name=name, description="", text="", worker=name)

    async def stop(self, context: TurnContext, reason: str) -> ToolError:
        """The user is told directly, since an agent may not pass it on."""
        notice = f"I stopped a hand-off: {reason}."
        if context.turn.address and not any(notice in entry.text for entry in context.history):
            await context.chat.send(notice)
        return ToolError(f"{notice} Finish with what you have.")

    async def perform(
        self, context: TurnContext, recipe: Recipe, request: str, key: str, untrusted: bool = False
    ) -> Result:
        """`key` is unique within the turn, and the same after a restart."""
        task = brief = "\n\n".join(filter(None, (recipe.text, request)))
        profile = self._profile(context, recipe.worker, recipe.model)
        for attempt in range(1, recipe.attempts + 1):
            name = f"{key}.{attempt}"
            report = await run_subagent(self.agent, context, name, brief, profile, untrusted=untrusted)
            if not report.run:
                return report
            verdict = await self._review(context, recipe.review, name, task, report)
            untrusted = report.untrusted or verdict.untrusted
            if verdict.passed:
                await self.agent.hooks.notify("worker_end", report.run, report.run.history)
                return report
            if verdict.passed is None:
                break
            earlier = f"{fenced('result', report.text)}\n{fenced('evidence', evidence(report))}"
            brief = f"{task}\n\n{earlier}\nThat attempt of yours was rejected. Redo it.\n{verdict.feedback}"
        outcome = "Not reviewed" if verdict.passed is None else f"Rejected in review {attempt} time(s)"
        text = f"{outcome}. {verdict.feedback}\n\nThe last result, which is not accepted:\n\n{report.text}"
        return Result(text, report.sources, failed=True, untrusted=untrusted)

    def tool(self) -> Tool:
        async def hand_off(context: TurnContext, work: list[Assignment]) -> Result:
            """Give self-contained tasks to your team, and wait. Up to 5 run in parallel, and see nothing of
            this chat. `to`: a name, or several with commas for independent answers to one task."""
            runs = [(self.recipe(name), item.task) for item in work for name in item.to.split(",")]
            if not 1 <= len(runs) <= MOST_TASKS:
                raise ToolError(f"Give 1 to {MOST_TASKS} tasks.")
            chain = (*context.callers, context.agent or "mynah")
            for recipe, _ in runs:
                way = " → ".join((*chain, recipe.worker or recipe.name))
                if recipe.worker in chain:
                    raise await self.stop(context, f"the work went in a circle ({way})")
                if len(chain) > self.hops:
                    raise await self.stop(context, f"work is passed on at most {self.hops} times ({way})")
            results = await together(
                [self.perform(context, *run, f"{context.call}.{index}") for index, run in enumerate(runs)]
            )
            return combined(
                [f"{number}. {recipe.name}" for number, (recipe, _) in enumerate(runs, 1)], results
            )

        return Tool(hand_off, "execute", resumable=True, when=self.leads)

    async def section(self, context: TurnContext) -> str:
        guest = context.direct and context.person.role == "guest"
        if guest or not context.has_tools or not self.leads(context):
            return ""
        others = [member for member in self.roster.members.values() if member.name != context.agent]
        lines = [f"- {member.name}: {member.description}" for member in others]
        return "\n".join(
            ["# Your team", "Use hand_off to wait for work, task_board for work that can wait.", *lines]
        )

    def _profile(self, context: TurnContext, name: str, model: str = "") -> Profile:
        worker = self.roster.workers.get(name)
        profile = worker.profile if worker else Profile(agent="sub-agent", tools=context.only_tools)
        return replace(
            profile,
            persona=f"{profile.persona or PERSONA}\n\n{ALONE} Your last message is the result.",
            model=model or profile.model or context.model,
            steps=profile.steps or self.agent.config.subagent_steps,
            searchable=False,
        )

    async def _review(
        self, context: TurnContext, reviewer: str, name: str, task: str, report: Report
    ) -> Verdict:
        if not reviewer:
            return Verdict(True)
        if reviewer == PERSON:
            silent = report.text.strip() == "[SILENT]"  # nobody need be disturbed to approve of that
            return Verdict(True) if silent else await _ask_person(context, name, task, report)
        if reviewer not in self.roster.workers:
            return Verdict(None, f"Its reviewer, {reviewer}, no longer exists.")
        case = [
            REVIEWING,
            fenced("task", task),
            fenced("result", report.text),
            fenced("evidence", evidence(report)),
        ]
        profile = replace(self._profile(context, reviewer), recall=False)
        review = await run_subagent(
            self.agent, context, f"{name}.review", "\n\n".join(case), profile, untrusted=report.untrusted
        )
        return Verdict(None if review.failed else passes(review.text), review.text, review.untrusted)


async def _ask_person(context: TurnContext, name: str, task: str, report: Report) -> Verdict:
    used = [entry.sender for entry in (report.run.history if report.run else ()) if entry.role == "tool"]
    tools = ", ".join(f"`{tool}` × {used.count(tool)}" for tool in dict.fromkeys(used)) or "none"
    text = (
        f"Please review this.\n\n**Task**\n\n{task}\n\n**Result**\n\n{report.text}\n\n"
        f"**Tools used:** {tools}\n\nTo have it redone with your feedback, write `/redo FEEDBACK`."
    )
    answer = await context.chat.ask(Question(key=f"{REVIEW_KEY}{name}", text=text, options=[ACCEPT, REDO]))
    if answer is None:
        return Verdict(None, "Nobody answered in time.")
    return Verdict(
        answer.lower().rstrip(".!") in (ACCEPT.lower(), "yes", "ok"), "" if answer == REDO else answer
    )
