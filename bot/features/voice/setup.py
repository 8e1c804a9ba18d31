"""The step of `mynah setup` that offers voice: the provider's API if it has one, else the `voice` extra."""

import asyncio
from typing import Any

import click

from agent.models.budget import Budget
from agent.models.config import BudgetConfig, ModelConfig
from agent.models.providers import PROVIDERS, resolve
from agent.models.types import ModelError, Spender
from bot.config.drafts import Draft
from bot.errors import UserError
from bot.features.media.service import MediaConfig, MediaError, Recording
from bot.features.voice.config import VoiceConfig
from bot.features.voice.local import models
from bot.features.voice.service import INSTALL, Speech
from bot.storage import open_store
from i18n import speaking, tr
from memory.errors import Outage
from memory.scopes import OPERATOR

# By provider: what its key can do, and the settings of `[media]` that differ from the defaults.
APIS: dict[str, tuple[bool, dict[str, Any]]] = {
    "openai": (True, {}),
    "groq": (False, {"transcription_model": "whisper-large-v3-turbo", "transcription_price": 0.0007}),
}


def step(draft: Draft, interactive: bool, checks: bool) -> None:
    """It is asked once."""
    media = draft.table("media")
    if not interactive or draft.table("voice") or not draft.table("channels"):
        return
    api = None if media.keys() & {"transcription_url", "whisper"} else _api_with_key(draft)
    is_local = models.can_listen() and models.can_speak()
    if api and click.confirm(
        f"\nShall voice notes go through your {api[0]} key? It counts in the budgets", True
    ):
        _use_api(draft, *api)
        if not (is_local or APIS[api[0]][0]):
            click.echo(f"For spoken answers, {INSTALL}.")
            checks = False
    elif not is_local:
        click.echo(f"\nFor voice notes on this machine, {INSTALL}.")
        return
    elif click.confirm("\nVoice notes are handled on this machine. Get its models now (350 MB)?", True):
        if _language(draft)[:2] != "en" and "whisper" not in media:
            click.echo('`whisper = "openai/whisper-small"` under [media] hears better, and takes longer.')
    else:
        checks = False
    draft.change("voice", {"replies": "auto"})
    if checks:
        click.echo(f"Said, and heard again: {asyncio.run(_round_trip(draft))}")


def _api_with_key(draft: Draft) -> tuple[str, str, str] | None:
    """The provider's name, its address, and the variable with its key. The chat model's comes first."""
    config = draft.config()
    try:
        main = resolve(config.section("model", ModelConfig), config.env)
    except ModelError:
        return None
    for name in sorted(APIS, key=lambda name: name != main.provider.name):
        provider = PROVIDERS[name]
        if config.env.get(variable := provider.keys[0]):
            url = resolve(ModelConfig(name=f"{name}/any"), config.env).url
            return name, url, variable
    return None


def _use_api(draft: Draft, name: str, url: str, variable: str) -> None:
    key = draft.keep_secret(variable, draft.config().env[variable].strip())
    speaks, settings = APIS[name]
    draft.change("media", {"transcription_url": url, "transcription_api_key": key} | settings)
    if speaks:
        draft.change("voice", {"speech_url": url, "speech_api_key": key})


def _language(draft: Draft) -> str:
    return str(draft.table("chat").get("language") or "en")


async def _round_trip(draft: Draft) -> str:
    config = draft.config()
    spender = Spender(purpose="speech", scope=OPERATOR, person=OPERATOR)
    with open_store(config) as store, speaking(_language(draft)):
        budget = Budget(config.section("budget", BudgetConfig), store)
        speech = Speech(config.section("media", MediaConfig), config.section("voice", VoiceConfig), budget)
        speech.local.progress = click.echo
        try:
            sound = await speech.speak([tr("I answer a voice note with a voice note here.")], spender)
            return await speech.transcribe(Recording("voice.ogg", "audio/ogg", sound), spender)
        except (MediaError, Outage) as error:
            raise UserError(str(error)) from None
        finally:
            await speech.close()
            await budget.close()
