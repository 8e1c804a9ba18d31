"""The dashboard and the HTTP API. Until somebody connects, they are a listening socket and no more."""

from functools import partial

from adapters.envelope import Envelope
from agent.context import TurnContext
from agent.prompt import fenced
from bot.app import App
from bot.services import Service
from bot.web import intake
from bot.web.api import webhook_turns
from bot.web.config import DashboardConfig
from memory.transcripts import Entry


async def add_instructions(context: TurnContext, envelope: Envelope, entry: Entry) -> None:
    """An OpenAI client's system messages have the standing of its user, not that of Mynah's own rules."""
    if instructions := context.turn.payload.get("instructions"):
        lead = "[The sender's app gives these instructions for the whole conversation.]"
        entry.detail.context += f"\n{lead}\n{fenced('instructions', instructions)}"


def install(app: App) -> None:
    config = app.settings("dashboard", DashboardConfig)

    async def web_server() -> None:
        from bot.web.listening import serve

        await serve(app, config)

    app.events.message.listen(add_instructions)
    app.handlers.add(webhook_turns.WEBHOOK, partial(webhook_turns.answer, app))
    if config.enabled:
        app.services.append(web_server)
        app.services.append(Service(partial(intake.remove_old_results, app.store), every=86_400))
