"""Sets a chat's model and reasoning effort."""

from sqlalchemy import Connection

from agent.models.providers import Endpoint
from agent.models.router import Models
from agent.models.types import Spender
from bot.access import Principal
from memory import sessions


def spender(actor: Principal) -> Spender:
    return Spender(purpose="chat", scope=actor.audience.scope, person=actor.id)


async def permitted(models: Models, actor: Principal, name: str) -> Endpoint:
    """The model of that name, or the main one. Raises unless the actor may pick it."""
    await models.require_allowed(name, spender(actor))
    return models.endpoint(name)


def set_model(db: Connection, models: Models, actor: Principal, chat: str, endpoint: Endpoint) -> None:
    """Each turn checks again that whoever chose it still may."""
    actor.require("member")
    model = "" if endpoint is models.main else endpoint.label
    sessions.configure(db, actor.audience.scope, chat, model=model, model_by=actor.id)


def set_effort(db: Connection, actor: Principal, chat: str, effort: str) -> None:
    actor.require("member")
    sessions.configure(db, actor.audience.scope, chat, effort=effort)
