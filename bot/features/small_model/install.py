from collections.abc import AsyncGenerator

from agent.context import TurnContext
from agent.models.local.chat import GRANITE
from agent.models.types import ModelEvent, Request
from bot.app import App
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.small_model.warming import warm


def install(app: App) -> None:
    def step(context: TurnContext, request: Request) -> AsyncGenerator[ModelEvent]:
        from bot.features.small_model import steps

        return steps.step(app, context, request)

    app.agent.drivers[f"local/{GRANITE}"] = step
    app.commands.add("warm", "Have a local model read the prompt", warm, role="admin", hidden=True)
