from agent.context import TurnContext
from agent.conversation import Profile
from agent.tool_calls import together
from agent.tools.base import Result, ToolError, tool
from bot.app import App
from bot.features.delegation.service import MAX_TASKS, UNATTENDED, combined, run_subagent
from memory import lanes, sessions

PERSONA = (
    f"You are a sub-agent of the assistant Mynah. {UNATTENDED} "
    "End with a short report of what you found or changed, and of what is uncertain."
)


def install(app: App) -> None:
    agent = app.agent

    @tool("execute", rare=True, resumable=True, delegable=False)
    async def delegate_task(context: TurnContext, tasks: list[str], resume: str = "") -> Result:
        """Run up to 5 self-contained tasks in parallel sub-agents, which see nothing of this chat.
        `resume`: an earlier sub-agent's id, to give it one more task."""
        if not 1 <= len(tasks) <= (1 if resume else MAX_TASKS):
            raise ToolError(f"Give 1 to {MAX_TASKS} tasks, or exactly one with `resume`.")
        lane = lanes.subagent(context.session, resume)
        if resume and not await context.store.read(sessions.find_current, context.audience.scope, lane):
            raise ToolError(f"No sub-agent of this session has the id {resume!r}.")
        names = [resume] if resume else [f"{context.call}.{index}" for index in range(len(tasks))]
        steps = agent.config.subagent_steps
        profile = Profile(
            persona=PERSONA, model=context.model, tools=context.only_tools, steps=steps, searchable=False
        )
        runs = [
            run_subagent(agent, context, name, task, profile) for name, task in zip(names, tasks, strict=True)
        ]
        return combined([f"Sub-agent {name}" for name in names], await together(runs))

    agent.toolbox.add(delegate_task)
