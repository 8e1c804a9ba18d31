"""Subscribes a chat to its digest, or an admin to the usage report."""

import time

from sqlalchemy import Connection

from bot.access import Principal
from bot.app import App
from bot.errors import UserError
from bot.features.jobs import service as jobs
from bot.features.jobs.service import JobKind
from i18n import tr, tr_noop
from memory import rooms
from scheduler import phrases
from scheduler.schedules import Once

RECORDING = tr_noop(
    "To write it, I now record every message in this room, also those not addressed to me. "
    "/digest off ends the digest and the recording."
)


def subscribe(
    db: Connection, app: App, actor: Principal, kind: JobKind, chat: str, when: str, zone: str
) -> str:
    """A chat has one of each kind, so a new one replaces the old."""
    if isinstance(phrases.parse(when, zone, time.time(), actor.person.locale), Once):
        raise UserError(tr("Say how often, as in `/digest daily 18:00` or `/digest weekly mon 09:00`."))
    confirmation = jobs.subscribe(db, app, actor, kind, chat, schedule=when, zone=zone, typed=True)
    if not actor.room:
        return confirmation
    rooms.change(db, actor.room.scope, recording=True)
    return f"{confirmation}\n\n{tr(RECORDING)}"
