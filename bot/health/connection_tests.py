"""Tries a model or a channel for real, for `mynah setup` and `mynah doctor`."""

import asyncio

from msgspec.structs import replace

from adapters.channel import ChannelError, Misconfigured
from agent.models.config import BudgetConfig, ModelConfig
from agent.models.providers import EMBEDDED, Endpoint
from agent.models.router import Models
from agent.models.types import Completed, Message, ModelError, Request, Spender, ToolSpec
from bot.config import Config
from bot.errors import ConfigError, UserError
from bot.locks import is_held
from bot.storage import database_url
from memory.scopes import OPERATOR
from memory.store import Store

MODEL_SECONDS = 120
CHANNEL_SECONDS = 45
FIX_MODEL = "Run `mynah setup`, or correct [model] in config.toml and its key in .env."
FIX_NETWORK = "Check the network and any proxy."
TRIAL_TOOL = ToolSpec(
    "look_up_code",
    "Look up the code of a door.",
    {"type": "object", "properties": {"door": {"type": "string"}}, "required": ["door"]},
)


class ConnectionFailed(UserError):
    def __init__(self, cause: str, fix: str = FIX_MODEL) -> None:
        super().__init__(cause)
        self.fix = fix


async def try_model(config: Config, store: Store, endpoint: Endpoint) -> str:
    """A short turn with a tool, and with no fallback to hide a failure."""
    if endpoint.provider is EMBEDDED:
        return (
            "The embedded model runs on this machine. It is downloaded when first needed, and was not tried."
        )

    alone = replace(config.section("model", ModelConfig), fallbacks=[])
    models = Models(alone, config.section("budget", BudgetConfig), store, config.env, None)
    models.main = endpoint
    try:
        async with asyncio.timeout(MODEL_SECONDS):
            use_of_tools = await _take_a_turn(models)
    except ModelError as error:
        raise ConnectionFailed(config.secrets.redact(str(error))) from None
    except TimeoutError:
        raise ConnectionFailed(f"{endpoint.label} gave no answer within {MODEL_SECONDS} seconds.") from None
    finally:
        await models.close()
    return f"{endpoint.label} answers. {use_of_tools}"


async def _take_a_turn(models: Models) -> str:
    """Some servers refuse only a request with tools, and others only the one that returns a result."""

    async def ask(*messages: Message) -> Message:
        request = Request(system="This is a test of the connection.", messages=messages, tools=[TRIAL_TOOL])
        events = [event async for event in models.stream(request, Spender(purpose="check", scope=OPERATOR))]
        return next(event.message for event in events if isinstance(event, Completed))

    question = Message("user", "Use your tool to look up the code of the garage door, and tell me.")
    step = await ask(question)
    if step.tool_calls:
        await ask(
            question, step, *(Message("tool", "4711", tool_call_id=call.id) for call in step.tool_calls)
        )
        return "It uses tools."
    if (await models.capabilities()).tools:
        return "It did not use the tool that it was asked to, so it may fail to set reminders or keep lists."
    return "It has no tools, so it can talk but not act."


def _is_served(config: Config, store: Store) -> bool:
    if not database_url(config):
        return is_held(config.home / "run/serve")
    from memory.postgres import queue

    with store.reading() as db:
        return bool(queue.live_workers(db))


async def try_channel(config: Config, store: Store, name: str) -> list[str]:
    """Lines that name the account, give its invite link, and tell of missing permissions."""
    try:
        async with asyncio.timeout(CHANNEL_SECONDS):
            channel = config.connect(name)
            try:
                if channel.check_interrupts and _is_served(config, store):
                    return ["It was not tried, as that would disconnect the running `mynah serve`."]
                return await channel.check()
            finally:
                await channel.close()
    except (ConfigError, Misconfigured) as error:
        fix = f"Run `mynah setup --channel {name}`, or correct [channels.{name}] in config.toml."
        raise ConnectionFailed(config.secrets.redact(str(error)), fix) from None
    except (ChannelError, UserError) as error:
        raise ConnectionFailed(config.secrets.redact(str(error)), FIX_NETWORK) from None
    except TimeoutError:
        raise ConnectionFailed(
            f"{name} gave no answer within {CHANNEL_SECONDS} seconds.", FIX_NETWORK
        ) from None
