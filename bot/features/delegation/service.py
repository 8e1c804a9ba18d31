"""Sub-agents: the same loop, in a session of its own, within the caller's turn."""

import dataclasses
from collections.abc import Sequence
from contextlib import aclosing

from msgspec.structs import replace

from agent.agent import Agent
from agent.context import TurnContext
from agent.conversation import Conversation, Profile
from agent.loop import Finished, run_loop
from agent.models.types import ModelError, ModelOutage
from agent.tools.base import Result
from memory import lanes, sessions
from memory.transcripts import Detail, Entry

MAX_TASKS = 5  # in one call
UNATTENDED = "Do the task without asking anyone: you cannot."


class Report(Result, frozen=True):
    context: TurnContext | None = None  # the sub-agent's; `None` if it could not finish

    @property
    def history(self) -> list[Entry]:
        return self.context.history if self.context else []


async def run_subagent(
    agent: Agent, parent: TurnContext, name: str, task: str, profile: Profile, *, untrusted: bool = False
) -> Report:
    """Give a task to the sub-agent of this name. Called again after a crash, it goes on where it was."""
    lane = lanes.subagent(parent.session, name)
    session = await parent.step(sessions.current, parent.audience.scope, lane)
    spender = replace(parent.spender, purpose="subagent")
    context = dataclasses.replace(parent, session=session.id, spender=spender, delegated=True, history=[])
    context.callers += (parent.agent or "mynah",)
    conversation = await Conversation.open(agent, context, profile)
    if not any(entry.source_id == parent.call for entry in conversation.this_turn):
        # The caller's model wrote the task, so it is as trustworthy as all that this model has read.
        detail = Detail(untrusted=untrusted or parent.tainted)
        await conversation.begin(Entry(role="user", text=task, source_id=parent.call, detail=detail))
    last = conversation.history[-1]
    if last.role != "assistant" or last.detail.tool_calls:
        try:
            async with aclosing(run_loop(conversation)) as events:
                async for event in events:
                    if isinstance(event, Finished):
                        last = event.entry
        except ModelOutage:
            raise
        except ModelError as error:
            return Report(f"It could not finish: {error}", failed=True)
        await conversation.settled()
        await parent.step(conversation.append, [last])
    # Most sub-agents are never resumed, so the stored prompt is dropped.
    await parent.step(sessions.set_epoch, session.id, None)
    return Report(last.text, sources=[last.source], untrusted=context.tainted, context=context)


def combined(titles: Sequence[str], reports: Sequence[Result]) -> Result:
    return Result(
        "\n\n".join(f"## {title}\n{report.text}" for title, report in zip(titles, reports, strict=True)),
        sources=[source for report in reports for source in report.sources],
        failed=all(report.failed for report in reports),
        untrusted=any(report.untrusted for report in reports),
    )
