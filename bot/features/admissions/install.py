"""Anybody can cause these notices, so each kind has a daily limit, and a name is shown as code."""

import time
from functools import partial

from sqlalchemy import Connection

from adapters.markdown import as_code
from bot.app import App
from i18n import english
from memory.identity import pairing, waiting_rooms
from memory.identity.pairing import Pairing
from memory.identity.waiting_rooms import WaitingRoom
from memory.outbox import OutboxMessage

MOST_NOTICES = 5  # of each kind in a day; one more says that there are others
DAY = 24 * 3600
NAME_LENGTH = 60
STRANGER = english(
    "Somebody who goes by {name} ({account}) wants to talk to me, under the code {code}. "
    "Anybody can choose any name, so check with them before you let them in."
)
ADMIT = {
    "member": english("Admit as member"),
    "child": english("Admit as child"),
    "guest": english("Admit as guest"),
}
MORE_STRANGERS = english(
    "More people want to talk to me. I will not announce each of them today; /pair lists them."
)
ROOM = english(
    "I was added to or mentioned in the room {name} ({address}). I stay silent there unless you allow it."
)
MORE_ROOMS = english("I am wanted in more rooms. I will not announce each of them today; /room lists them.")


def tell_of_stranger(app: App, db: Connection, stranger: Pairing) -> None:
    text = STRANGER.format(name=_code(stranger.name), account=_code(stranger.account), code=stranger.code)
    buttons = [(ADMIT[role], f"/pair {stranger.code} {role}") for role in ADMIT]
    notice = OutboxMessage(address="", text=text, buttons=buttons, bulk=True)
    _tell(app, db, notice, len(pairing.pending(db)), MORE_STRANGERS)


def tell_of_room(app: App, db: Connection, room: WaitingRoom) -> None:
    text = ROOM.format(name=_code(room.name), address=_code(room.address))
    code = waiting_rooms.code(room.address)
    buttons = [(english("Allow"), f"/room allow {code}"), (english("Ignore"), f"/room deny {code}")]
    today = sum(other.since > time.time() - DAY for other in waiting_rooms.pending(db))
    _tell(app, db, OutboxMessage(address="", text=text, buttons=buttons, bulk=True), today, MORE_ROOMS)


def _tell(app: App, db: Connection, notice: OutboxMessage, today: int, there_are_more: str) -> None:
    if today <= MOST_NOTICES:
        app.admins.write(db, notice)
    elif today == MOST_NOTICES + 1:
        app.admins.write(db, OutboxMessage(address="", text=there_are_more, bulk=True))


def _code(name: str) -> str:
    return as_code(name if len(name) <= NAME_LENGTH else f"{name[: NAME_LENGTH - 1]}…")


def install(app: App) -> None:
    app.intake.on_stranger.append(partial(tell_of_stranger, app))
    app.intake.on_unknown_room.append(partial(tell_of_room, app))
