"""A member's connections in their app, where a secret can be entered without passing through any chat."""

from contextlib import suppress

from aiohttp import web
from sqlalchemy import Connection

from bot.access import Principal
from bot.errors import UserError
from bot.features.app.service import Addon, MenuEntry, Visit
from bot.features.connections import service
from bot.features.connections.service import Connections, Connector, Draft
from bot.web.api.requests import json_response
from bot.web.templating import plain
from bot.web.visits import Missing
from i18n import tr, tr_noop
from memory.identity import connections
from memory.identity.connections import PersonalConnection

ICON = "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3"
KINDS = {"calendar": tr_noop("Calendar"), "mail": tr_noop("Mail"), "key": tr_noop("API key")}

addon = Addon(command="connections", menu=MenuEntry(tr_noop("Connections"), "/connections", ICON, 60))


@addon.get("/connections")
async def show(visit: Visit) -> web.Response:
    awaited = None
    with suppress(UserError):  # also one that was begun in a chat
        awaited = (await service.awaited(visit.app, visit.actor))[1]
    known = visit.app.get(Connections).connectors
    return await visit.render(
        "connections/connections.html",
        connections=await visit.read(_listed),
        connectors={kind: known[kind] for kind in (*KINDS, *known) if kind in known},
        label=lambda kind: tr(KINDS[kind]) if kind in KINDS else kind,
        awaited=awaited,
    )


@addon.post("/connections")
async def connect(visit: Visit) -> web.Response:
    """The fields are what follows `/connect KIND`."""
    visit.require("connect")
    connector = _connector(visit, visit.text("kind"))
    account, secret = visit.text("account").strip(), visit.text("secret").strip()
    visit.app.intake.check_length(words := f"{account} {secret}".strip())
    draft = connector.parse(words)
    if account and secret and draft.secret != secret:  # or a part of it would be stored as a name
        raise UserError(tr("Write it like this: {usage}", usage=connector.usage()))
    return await (_save if draft.secret else _ask)(visit, connector, draft)


@addon.post("/connections/secret")
async def finish(visit: Visit) -> web.Response:
    visit.require("connect")
    connector, draft = await service.awaited(visit.app, visit.actor)
    if not (secret := visit.text("secret").strip()):
        raise UserError(tr("Write something first."))
    visit.app.intake.check_length(secret)
    draft.secret = secret
    return await _save(visit, connector, draft)


@addon.post("/connections/cancel")
async def cancel(visit: Visit) -> web.Response:
    await visit.perform(service.cancel)
    return visit.done()


@addon.post("/connections/{id}/renew")
async def renew(visit: Visit) -> web.Response:
    old = await visit.read(service.find, str(visit.number("id")))
    return await _ask(visit, _connector(visit, old.kind), Draft(visit.actor.id, old.name, old.settings))


@addon.post("/connections/{id}/unlend")
async def unlend(visit: Visit) -> web.Response:
    return visit.done(plain(await visit.perform(service.unlend, str(visit.number("id")), None)))


@addon.post("/connections/{id}/remove")
async def remove(visit: Visit) -> web.Response:
    return visit.done(plain(await visit.perform(service.remove, str(visit.number("id")))))


def _connector(visit: Visit, kind: str) -> Connector:
    if not (connector := visit.app.get(Connections).connectors.get(kind)):
        raise Missing(tr("There is no such page."))
    return connector


async def _ask(visit: Visit, connector: Connector, draft: Draft) -> web.Response:
    """The question is not stored, as it may hold a link that starts a sign-in."""
    question = await service.begin(visit.app, visit.actor, connector, draft)
    html = visit.html("connections/secret.html", awaited=draft, question=question)
    return json_response({"html": html, "into": "page"})


async def _save(visit: Visit, connector: Connector, draft: Draft) -> web.Response:
    confirmation = await service.verified(visit.app, visit.actor, connector, draft)
    await visit.perform(lambda db, actor: service.save(db, visit.app, actor, connector, draft))
    return visit.done(plain(confirmation), "/app/connections")


def _listed(db: Connection, actor: Principal) -> list[tuple[PersonalConnection, list[str], bool]]:
    """Each with its notes, and whether it is lent."""
    own = service.own(db, actor)
    return [(one, service.notes_on(db, one), bool(connections.lent_to(db, one))) for one in own]
