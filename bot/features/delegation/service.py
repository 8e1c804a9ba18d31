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
from agent.tool_calls import together
from agent.tools.base import Result, Tool, ToolError, tool
from memory import inbox, lanes, sessions
from memory.transcripts import Detail, Entry

MOST_TASKS = 5
ALONE = "Do the task without asking anyone: you cannot."
PERSONA = (
    f"You are a sub-agent of the assistant Mynah. {ALONE} "
    "End with a short report of what you found or changed, and of what is uncertain."
)


class Report(Result, frozen=True):
    run: TurnContext | None = None  # the sub-agent's, with its history


async def run_subagent(
    agent: Agent, parent: TurnContext, name: str, task: str, profile: Profile, *, untrusted: bool = False
) -> Report:
    """Give a task to the sub-agent of this name. Called again after a crash, it goes on where it was."""
    lane = lanes.subagent(parent.session, name)
    session = await parent.store.write(inbox.step, parent.turn, sessions.current, parent.audience.scope, lane)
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
        await parent.store.write(inbox.step, parent.turn, conversation.append, [last])
    await parent.store.write(
        inbox.step, parent.turn, sessions.set_epoch, session.id, None
    )  # it may never go on
    return Report(last.text, sources=[last.source], untrusted=context.tainted, run=context)


def combined(titles: Sequence[str], reports: Sequence[Result]) -> Result:
    return Result(
        "\n\n".join(f"## {title}\n{report.text}" for title, report in zip(titles, reports, strict=True)),
        sources=[source for report in reports for source in report.sources],
        failed=all(report.failed for report in reports),
        untrusted=any(report.untrusted for report in reports),
    )


def delegation_tool(agent: Agent) -> Tool:
    @tool("execute", resumable=True, delegable=False)
    async def delegate_task(context: TurnContext, tasks: list[str], resume: str = "") -> Result:
        """Run up to 5 self-contained tasks in parallel sub-agents, which see nothing of this chat.
        `resume`: an earlier sub-agent's id, to give it one more task."""
        if not 1 <= len(tasks) <= (1 if resume else MOST_TASKS):
            raise ToolError(f"Give 1 to {MOST_TASKS} tasks, or exactly one with `resume`.")
        lane = lanes.subagent(context.session, resume)
        if resume and not await context.store.read(sessions.find_current, context.audience.scope, lane):
            raise ToolError(f"No sub-agent of this session has the id {resume!r}.")
        names = [resume] if resume else [f"{context.call}.{index}" for index in range(len(tasks))]
        steps, tools = agent.config.subagent_steps, context.only_tools
        profile = Profile(persona=PERSONA, model=context.model, tools=tools, steps=steps, searchable=False)
        runs = [
            run_subagent(agent, context, name, task, profile) for name, task in zip(names, tasks, strict=True)
        ]
        return combined([f"Sub-agent {name}" for name in names], await together(runs))

    return delegate_task
