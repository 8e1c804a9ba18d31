"""Keeping canvases, and who may see one: whoever may read the chat that it was made in."""

import re
import time
from html import unescape

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, func, insert, select, update

from bot.access import Principal
from bot.errors import UserError
from bot.features.canvas.tables import Canvas, canvases
from bot.gateway.rights import Rights
from i18n import tr
from memory import provenance, rooms
from memory.identity import audit
from memory.schema import fetch, fetch_one, without_id
from memory.store import Store

MOST = 500  # of one chat
TITLE_LENGTH = 100
PAGE_LENGTH = 200_000
_FENCED = re.compile(r"```\w*\n(.*)\n```", re.S)
_ENTITY = re.compile(r"&#?\w{1,32};")


class Heading(Struct, frozen=True):
    id: int
    scope: int
    title: str
    outside: bool
    time: float


def save(
    db: Connection, actor: Principal, title: str, html: str, number: int = 0, *, outside: bool
) -> Canvas:
    """A new canvas, or a new page for the one with this number. Repeating it changes nothing."""
    title, html = " ".join(title.split()), _tidied(html)
    if not (title and html):
        raise UserError("A canvas needs a title and its whole HTML.")
    if len(title) > TITLE_LENGTH or len(html) > PAGE_LENGTH:
        raise UserError(f"A canvas's title can have {TITLE_LENGTH} characters, and its HTML {PAGE_LENGTH:,}.")
    here, now = actor.audience.scope, time.time()
    page = Canvas(scope=here, author=actor.id, title=title, text=html, outside=outside, time=now)
    if number:
        old = own(db, actor, number)
        if old.scope != here:  # what this chat knows flows on, and an unlinking must find it
            provenance.record(db, old.scope, provenance.person(old.scope), [provenance.person(here)], "read")
        changes = {"title": title, "text": html, "outside": outside, "time": now}
        db.execute(update(canvases).filter_by(id=number).values(changes))
        return replace(old, **changes)
    if same := fetch_one(db, Canvas, select(canvases).filter_by(scope=here, title=title, text=html)):
        return same
    if (db.scalar(select(func.count()).where(canvases.c.scope == here)) or 0) >= MOST:
        raise UserError(
            f"This chat has {MOST} canvases. Update one, or have the user delete some in the app."
        )
    return replace(
        page, id=db.execute(insert(canvases).returning(canvases.c.id), without_id(page)).scalar_one()
    )


def own(db: Connection, actor: Principal, number: int) -> Canvas:
    """One of this chat's."""
    found = _numbered(db, number)
    if not found or found.scope not in actor.audience.own:
        raise UserError(f"This chat has no canvas {number}. read_canvas without an id lists them.")
    return found


def headings(db: Connection, scopes: tuple[int, ...]) -> list[Heading]:
    """The newest first."""
    query = select(*canvases.c[Heading.__struct_fields__]).where(canvases.c.scope.in_(scopes))
    return fetch(db, Heading, query.order_by(canvases.c.time.desc()))


async def places(rights: Rights, actor: Principal) -> dict[int, str]:
    """The scopes whose canvases the person may see, each with its room's name."""
    present = await rights.current_rooms(actor.person)
    return dict.fromkeys(actor.audience.own, "") | {room.scope: room.name for room in present}


async def visible(store: Store, rights: Rights, actor: Principal, number: int) -> Canvas | None:
    """The person's own, or that of a room that the platform says they are in now."""
    found = await store.read(_numbered, number)
    if not found or found.scope in actor.audience.own:
        return found
    room = await store.read(rooms.get, found.scope)
    if room is None or not await store.read(rights.access.allows, room):
        return None
    return found if await rights.meet_in(actor.person, room) else None


def may_delete(actor: Principal, canvas: Canvas) -> bool:
    return canvas.author in actor.person.scopes or actor.person.is_at_least("admin")


def delete(db: Connection, actor: Principal, canvas: Canvas) -> None:
    """For one that is `visible` to the actor. The conversation that made it stays."""
    if not may_delete(actor, canvas):
        raise UserError(tr("Only the person who asked for this canvas, or an admin, may delete it."))
    db.execute(canvases.delete().filter_by(id=canvas.id))
    provenance.release(db, canvases.name, [canvas.id])
    audit.record(db, actor.id, "delete", f"canvas {canvas.id}")


def _numbered(db: Connection, number: int) -> Canvas | None:
    return fetch_one(db, Canvas, select(canvases).filter_by(id=number)) if 0 < number < 2**62 else None


def _tidied(html: str) -> str:
    """Without a Markdown fence, and with letters as themselves, so that forgetting finds "M&uuml;ller"."""

    def letter(entity: re.Match[str]) -> str:
        meant = unescape(entity[0])
        return meant if len(meant) == 1 and (meant.isalnum() or not meant.isascii()) else entity[0]

    fenced = _FENCED.fullmatch(html := html.strip())
    return _ENTITY.sub(letter, fenced[1] if fenced else html)
