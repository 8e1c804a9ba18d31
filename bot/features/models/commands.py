"""`/model` and `/think`: a chat's choice of model, and of how hard it thinks."""

from typing import get_args

from adapters.markdown import escape_markdown
from agent.models.config import Effort
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.models import service
from bot.gateway.turns import Reply
from i18n import tr

DEFAULT = "default"
EFFORTS = [effort or DEFAULT for effort in get_args(Effort)]
LONGEST_NAME = 200


async def choose_model(call: Call[App]) -> str | Reply:
    models = call.app.models
    wanted = call.argument
    if not wanted:
        choice = await models.chat_choice(await call.settings(), service.spender(call.principal))
        current = choice.model if choice else models.main.label
        labels = dict.fromkeys([*models.offered, current])
        marks = {current: f" {tr('(this chat)')}"}
        lines = (f"- {escape_markdown(label)}{marks.get(label, '')}" for label in labels)
        return "\n".join([tr("Switch with `/model NAME`, or go back with `/model default`."), "", *lines])
    if len(wanted.split()) > 1 or len(wanted) > LONGEST_NAME:
        raise UserError(tr("A model's name is one word, such as `openai/gpt-6.1-terra`."))
    endpoint = await service.permitted(models, call.principal, "" if wanted.lower() == DEFAULT else wanted)
    return Reply(
        tr("This chat now uses {label}.", label=escape_markdown(endpoint.label)),
        store=lambda db: service.set_model(db, models, call.principal, call.lane, endpoint),
    )


async def choose_effort(call: Call[App]) -> str | Reply:
    wanted = {"off": "none"}.get(call.argument.lower(), call.argument.lower())
    if not wanted:
        current = (await call.settings()).get("effort") or call.app.models.config.effort or DEFAULT
        return tr(
            "The reasoning effort here is {current}. The levels: {efforts}.",
            current=current,
            efforts=", ".join(EFFORTS),
        )
    if wanted not in EFFORTS:
        raise UserError(tr("The levels of effort are {efforts}.", efforts=", ".join(EFFORTS)))
    effort = "" if wanted == DEFAULT else wanted
    models = call.app.models
    choice = await models.chat_choice(await call.settings(), service.spender(call.principal))
    model = choice.model if choice else ""
    text = tr("The reasoning effort here is now {wanted}.", wanted=wanted)
    if effort and (nearest := models.nearest_effort(model, effort)) != effort:
        label = escape_markdown(models.endpoint(model).label)
        text = tr(
            "{model} does not take the effort {wanted}, so it will use {nearest}.",
            model=label,
            wanted=wanted,
            nearest=nearest or tr("its default"),
        )
    return Reply(text, store=lambda db: service.set_effort(db, call.principal, call.lane, effort))
