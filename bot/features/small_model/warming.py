"""Has a local model read a chat's prompt ahead of the first message. On a CPU that is most of the wait."""

from contextlib import suppress

from msgspec.structs import replace

from agent.conversation import Conversation, Profile
from agent.models.providers import EMBEDDED
from agent.models.types import Message, ModelError
from bot.app import App
from bot.commands import Call
from bot.features.small_model import talk
from bot.gateway.turns import Reply


async def warm(call: Call[App]) -> Reply:
    context, _ = await call.app.responder.open_context(call.run, call.lane)
    conversation = await Conversation.open(call.app.agent, context, Profile())
    await conversation.settled()
    if context.models.endpoint(context.model).provider is EMBEDDED:
        usual, greeting = conversation.request(), Message("user", "Hello")
        request = replace(usual, messages=[*usual.messages, greeting], max_tokens=1)
        if context.window:
            request = replace(request, system=talk.system_for(usual), messages=[greeting])
        with suppress(ModelError):  # the first message will meet the same error, and report it
            await context.models.probe(request, context.spender)
    return Reply("", reason="it only prepares the model")
