from functools import cache

from adapters.envelope import Envelope
from agent.context import TurnContext
from bot.app import App
from bot.features.media.config import MediaConfig
from bot.features.media.tools import vision_analyze
from memory.lazy import lazy_imports
from memory.transcripts import Entry

with lazy_imports():
    from bot.features.media.attachments import Attachments


def install(app: App) -> None:
    config = app.settings("media", MediaConfig)
    attachments = cache(lambda: Attachments(app, config))

    async def read(context: TurnContext, envelope: Envelope, entry: Entry) -> None:
        if envelope.attachments or (envelope.quote and envelope.quote.attachments):
            await attachments().read(context, envelope, entry)

    app.events.message.listen(read)
    app.agent.toolbox.add(vision_analyze)
