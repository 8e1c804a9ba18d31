"""Images, documents and voice notes. Their libraries are loaded when the first one arrives."""

import asyncio
from typing import TYPE_CHECKING

from adapters.envelope import Envelope
from agent.context import TurnContext
from bot.app import App
from bot.features.media.config import MediaConfig
from bot.features.media.tools import vision_analyze
from memory.transcripts import Entry

if TYPE_CHECKING:
    from bot.features.media.attachments import Attachments


def _load(app: App, config: MediaConfig) -> "Attachments":
    """Too slow for the event loop."""
    from bot.features.media.attachments import Attachments

    return Attachments(app, config)


def install(app: App) -> None:
    config = app.settings("media", MediaConfig)
    loading: asyncio.Task[Attachments] | None = None

    async def read(context: TurnContext, envelope: Envelope, entry: Entry) -> None:
        nonlocal loading
        if envelope.attachments:
            loading = loading or asyncio.create_task(asyncio.to_thread(_load, app, config))
            attachments = await asyncio.shield(loading)
            await attachments.read(context, envelope, entry)

    app.events.message.listen(read)
    app.agent.toolbox.add(vision_analyze)
