"""The dashboard and the HTTP API. Their code is loaded when somebody first connects."""

from functools import partial

from adapters.envelope import Envelope
from agent.context import TurnContext
from agent.prompt import fenced
from bot.app import App
from bot.gateway.incoming import MESSAGE
from bot.services import Service
from bot.web import intake, listening
from bot.web.api import webhook_turns
from bot.web.config import DashboardConfig
from memory.transcripts import Entry


async def add_instructions(context: TurnContext, envelope: Envelope, entry: Entry) -> None:
    """An OpenAI client's system messages count as its user's words, never as the system prompt."""
    if instructions := MESSAGE.payload_of(context.turn).instructions:
        lead = "[The sender's app gives these instructions for the whole conversation.]"
        entry.detail.context += f"\n{lead}\n{fenced('instructions', instructions)}"


def install(app: App) -> None:
    config = app.settings("dashboard", DashboardConfig)

    app.events.message.listen(add_instructions)
    app.handlers.add(webhook_turns.WEBHOOK, partial(webhook_turns.answer, app))
    if config.enabled:
        # At once, since a turn that resumes may need a file that was sent in a web chat.
        app.services.append(Service(partial(intake.connect, app), delay=0))
        app.services.append(partial(listening.serve, app, config))
        app.services.append(Service(partial(intake.remove_old_results, app.store), every=86_400))
