"""`/model` and `/think`: a chat's choice of model, and of how hard it thinks."""

from typing import Any, get_args

from adapters.markdown import escape_markdown
from agent.models.config import Effort
from agent.models.types import Spender
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.gateway.turns import Reply
from memory import sessions

DEFAULT = "default"
EFFORTS = [effort or DEFAULT for effort in get_args(Effort)]
LONGEST_NAME = 200


async def _settings(call: Call[App]) -> dict[str, Any]:
    session = await call.app.store.read(sessions.find_current, call.audience.scope, call.lane)
    return session.settings if session else {}


def _set(call: Call[App], text: str, **settings: object) -> Reply:
    return Reply(text, store=lambda db: sessions.configure(db, call.audience.scope, call.lane, **settings))


async def choose_model(call: Call[App]) -> str | Reply:
    models, wanted = call.app.models, call.argument
    account = call.person.account.scope
    spender = Spender(purpose="chat", scope=call.audience.scope, person=account)
    if not wanted:
        choice = await models.chat_choice(await _settings(call), spender)
        current = choice.model if choice else models.main.label
        labels = dict.fromkeys([*models.offered, current])
        marks = {current: " (this chat)"}
        lines = (f"- {escape_markdown(label)}{marks.get(label, '')}" for label in labels)
        return "\n".join(["Switch with `/model NAME`, or go back with `/model default`.", "", *lines])
    if len(wanted.split()) > 1 or len(wanted) > LONGEST_NAME:
        raise UserError("A model's name is one word, such as `openai/gpt-6.1-terra`.")
    endpoint = models.main if wanted.lower() == DEFAULT else models.named(wanted)
    if endpoint is None:
        await models.require_allowed(wanted, spender)
        endpoint = models.endpoint(wanted)
    chosen = "" if endpoint is models.main else endpoint.label
    return _set(
        call, f"This chat now uses {escape_markdown(endpoint.label)}.", model=chosen, model_by=account
    )


async def choose_effort(call: Call[App]) -> str | Reply:
    wanted = {"off": "none"}.get(call.argument.lower(), call.argument.lower())
    if not wanted:
        current = (await _settings(call)).get("effort") or call.app.models.config.effort or DEFAULT
        return f"The reasoning effort here is {current}. The levels: {', '.join(EFFORTS)}."
    if wanted not in EFFORTS:
        raise UserError(f"The levels of effort are {', '.join(EFFORTS)}.")
    return _set(
        call, f"The reasoning effort here is now {wanted}.", effort="" if wanted == DEFAULT else wanted
    )


def install(app: App) -> None:
    app.commands.add(
        "model", "Show or switch this chat's model", choose_model, usage="[NAME]", immediate=True
    )
    app.commands.add("think", "Set how hard the model thinks", choose_effort, usage="[LEVEL]", immediate=True)
