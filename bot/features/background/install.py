from agent.agent import Notes
from agent.context import TurnContext
from agent.tools.base import Result, tool
from bot.app import App
from bot.gateway.incoming import PASSED_ON, Incoming
from bot.gateway.turns import Reply, Run
from i18n import tr, tr_noop
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.background import service

PASSED = tr_noop("I have passed that on to the work in the background.")


@tool("write", role="guest", rare=True, delegable=False)
async def steer_work(context: TurnContext, number: int = 0) -> Result:
    """Pass the user's message on to their running background work."""
    await context.step(service.pass_on, context, number)
    return Result(tr(PASSED), confirms=True)


@tool("write", role="guest", rare=True, delegable=False)
async def stop_work(context: TurnContext, number: int = 0) -> Result:
    """Stop the user's running background work."""
    await context.step(service.stop, context, number)
    return Result(tr("I have stopped the work in the background."), confirms=True)


async def report_progress(context: TurnContext, text: str) -> Notes | None:
    return await context.store.read(service.progress, context) if context.background else None


async def take_answer(context: TurnContext, text: str) -> str | None:
    if not context.background or not (work := await context.store.read(service.answered_by, context, text)):
        return None
    await context.step(service.pass_on, context, work.id)
    return tr(PASSED)


async def too_late(run: Run, incoming: Incoming) -> Reply:
    return Reply(
        tr("The background work ended before your last message reached it. Say it again if it still matters.")
    )


def install(app: App) -> None:
    app.agent.toolbox.add(steer_work, stop_work)
    app.agent.recallers.append(report_progress)
    app.agent.hooks.add("before_agent_reply", take_answer)
    app.handlers.add(PASSED_ON, too_late)
