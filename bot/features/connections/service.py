"""Connecting, lending and removing a person's own accounts."""

import re
import time
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from agent.tools.toolbox import is_cue
from bot.access import Principal
from bot.errors import UserError
from bot.features.connections import oauth
from bot.features.connections.connectors import Connector, Draft, Login, LoginRefused, Unreachable
from bot.features.connections.keys import KEY, keys_for, note_on_keys
from bot.features.connections.network import Network, Response, SiteLogin, bad_status, failures_of
from bot.features.connections.using import Connections
from i18n import tr, tr_noop
from memory import outbox, people, rooms
from memory.identity import connections
from memory.identity.connections import PersonalConnection
from memory.outbox import OutboxMessage
from memory.rooms import Room

if TYPE_CHECKING:
    from bot.app import App

__all__ = [
    "KEY",
    "Connections",
    "Connector",
    "Draft",
    "Login",
    "LoginRefused",
    "Network",
    "Response",
    "SiteLogin",
    "Unreachable",
    "bad_status",
    "failures_of",
    "keys_for",
    "note_on_keys",
    "oauth",
]
MOST = 30  # for one person
PENDING_SECONDS = 1800
# Google shows an app password in groups of four. A short word with no digit is taken for talk.
SECRET_SHAPE = r"(?:[a-z]{4} ){3}[a-z]{4}|(?=.*[A-Za-z0-9])\S{8,}|(?=.*\d)[!-~]{6,7}"
UNSPACED = "\u2e80"  # from here on are the scripts in which a sentence is one word
ASK_PASSWORD = tr_noop(
    "Send the password as your next message. If it has spaces, send `/connect secret PASSWORD`."
)
APP_PASSWORD = tr_noop(
    "Most providers want an app password for this, which you make in their security settings."
)


async def begin(app: "App", actor: Principal, connector: Connector, draft: Draft) -> str:
    """Ask for the draft's secret. The person's next message that looks like one is taken for it."""
    await app.store.read(_check, actor, connector, draft)
    question = await connector.ask(draft)
    waiting = PersonalConnection(
        scope=actor.id,
        author=actor.id,
        kind=connector.kind,
        name=draft.name,
        settings=draft.settings,
        secret=app.vault.encrypt(draft.sign_in) if draft.sign_in else "",
        state="pending",
    )

    def store(db: Connection) -> None:
        cancel(db, actor)
        connections.add(db, waiting)

    await app.store.write(store)
    app.get(Connections).asked.add(actor.id)
    return question


async def awaited(app: "App", actor: Principal) -> tuple[Connector, Draft]:
    waiting = await app.store.read(_pending, actor.id)
    if not (waiting and (connector := app.get(Connections).connectors.get(waiting.kind))):
        raise UserError(tr("I am not waiting for a secret, and have kept none. Start with /connect."))
    sign_in = waiting.secret and app.vault.decrypt(waiting.secret)
    return connector, Draft(actor.id, waiting.name, waiting.settings, sign_in=sign_in)


def could_be_secret(text: str) -> bool:
    return bool(re.fullmatch(SECRET_SHAPE, text)) and max(text) < UNSPACED


def is_awaited(db: Connection, account: int, text: str) -> bool:
    """A sign-in's address is a secret even when it comes too late."""
    if "state=" in text and oauth.PASTED.search(text) and re.search(r"[?&](code|error)=", text):
        return True
    waiting = could_be_secret(text.strip()) and _pending(db, account)
    return bool(waiting and not waiting.secret)


async def verified(app: "App", actor: Principal, connector: Connector, draft: Draft) -> str:
    """Try the draft, for `save`. Returns the confirmation."""
    await app.store.read(_check, actor, connector, draft)
    details = await connector.verify(draft)
    return f"✅ {tr('{name} is connected.', name=escape_markdown(draft.name))} {details}"


def save(db: Connection, app: "App", actor: Principal, connector: Connector, draft: Draft) -> None:
    """One of the same name is renewed, and keeps its loans."""
    cancel(db, actor)
    secret = app.vault.encrypt(draft.secret)
    if old := _namesake(db, actor, connector, draft):
        renewed = {"state": "working", "failing_since": None, "created": time.time()}
        connections.change(db, old.id, settings=draft.settings, secret=secret, **renewed)
        connections.hand_over(db, old, actor.id)  # so that after an unlink it stays with who gave the secret
        return
    new = PersonalConnection(
        scope=actor.id,
        author=actor.id,
        kind=connector.kind,
        name=draft.name,
        settings=draft.settings,
        secret=secret,
    )
    connections.add(db, new)


def cancel(db: Connection, actor: Principal) -> None:
    if waiting := connections.pending(db, actor.id):
        connections.remove(db, waiting.id)


def own(db: Connection, actor: Principal) -> list[PersonalConnection]:
    return connections.owned_by(db, actor.person.scopes)


def find(db: Connection, actor: Principal, wanted: str) -> PersonalConnection:
    """By its number, name or kind."""
    wanted = wanted.casefold().lstrip("#")
    found = [
        one for one in own(db, actor) if wanted in (str(one.id), one.name.casefold(), one.kind.casefold())
    ]
    if len(found) != 1:
        raise UserError(tr("Name one of your connections by its number. /connections lists them."))
    return found[0]


def remove(db: Connection, actor: Principal, wanted: str) -> str:
    connection = find(db, actor, wanted)
    connections.remove(db, connection.id)
    return tr(
        "{name} is removed, with its secret. To be thorough, also revoke that at the service itself.",
        name=escape_markdown(connection.name),
    )


def lend(db: Connection, app: "App", actor: Principal, wanted: str, room: Room) -> str:
    """The caller has made sure that the actor is in the room."""
    actor.require("member")
    connection = find(db, actor, wanted)
    connector = app.get(Connections).connectors.get(connection.kind)
    if not (connector and connector.lendable):
        raise UserError(tr("A key serves only your own commands, so it cannot be lent."))
    names = {"name": escape_markdown(connection.name), "room": escape_markdown(room.name or tr("the group"))}
    if room.scope not in connections.lent_to(db, connection):
        connections.lend(db, connection, room.scope)
        with app.access.speaking_to(db, room.address):
            owner = escape_markdown(actor.person.name)
            text = tr("{owner} has lent {name} to this group.", owner=owner, name=names["name"])
        outbox.add(db, OutboxMessage(address=room.address, text=text, scope=room.scope, author=actor.id))
    lent = tr(
        "The members in {room} can now use {name} as you do, and all who are there see what I answer. "
        "`/connections unlend {number}` ends that.",
        name=names["name"],
        room=names["room"],
        number=connection.id,
    )
    return f"{lent} {connector.on_loan()}".strip()


def unlend(db: Connection, actor: Principal, wanted: str, room: Room | None) -> str:
    """With no room, from all."""
    connection = find(db, actor, wanted)
    for scope in [room.scope] if room else connections.lent_to(db, connection):
        connections.take_back(db, connection, scope)
    return tr(
        "{name} is taken back. What was read from it stays in that chat.",
        name=escape_markdown(connection.name),
    )


def described(db: Connection, connection: PersonalConnection) -> str:
    """One line of plain text for its owner."""
    about = ", ".join([connection.name, *notes_on(db, connection)])
    return f"#{connection.id} {connection.kind.partition(':')[0]}: {about}"


def notes_on(db: Connection, connection: PersonalConnection) -> list[str]:
    lent = filter(None, (rooms.get(db, scope) for scope in connections.lent_to(db, connection)))
    notes = [tr("lent to {room}", room=room.name or tr("the group")) for room in lent]
    notes += [tr("members may see its busy times")] if connection.shows_busy else []
    notes += [tr("its sign-in has expired")] if connection.state == "expired" else []
    notes += [tr("it cannot be reached")] if connection.state == "away" else []
    return notes


def could_not_read(connection: PersonalConnection, cause: Exception) -> str:
    return tr("I could not read {name}. {cause}", name=connection.name, cause=cause)


def commands_for(app: "App", context: TurnContext, text: str) -> list[str]:
    """Those that show the connected accounts which this message speaks of."""
    connected = (one for one in app.get(Connections).connectors.values() if context.has_connection(one.kind))
    return [
        f"/{one.kind}" for one in connected if one.cue and is_cue(one.cue, text) and one.kind in app.commands
    ]


async def whose(context: TurnContext, kind: str) -> str:
    """A first line for a tool's result, so that nobody's data is taken for another's."""
    if context.direct:
        return f"[Only {context.person.name}'s own {kind}]"
    lenders = {one.scope for one in context.connections if one.kind == kind}
    names = [(await context.store.read(people.get, scope)).name for scope in sorted(lenders)]
    return f"[The {kind} of {', '.join(names)}, lent to this group for its members to ask about]"


async def note_on_waiting(app: "App", account: int) -> str:
    if not (waiting := await app.store.read(_pending, account)):
        return ""
    wanted = "the address that their sign-in ends on" if waiting.secret else "its app password or token"
    return (
        f"The user is connecting an account ({waiting.kind}), and is to send {wanted} as a message by itself."
    )


def _pending(db: Connection, account: int) -> PersonalConnection | None:
    waiting = connections.pending(db, account)
    return waiting if waiting and waiting.created > time.time() - PENDING_SECONDS else None


def _namesake(
    db: Connection, actor: Principal, connector: Connector, draft: Draft
) -> PersonalConnection | None:
    return next((one for one in own(db, actor) if (one.kind, one.name) == (connector.kind, draft.name)), None)


def _check(db: Connection, actor: Principal, connector: Connector, draft: Draft) -> None:
    actor.require("member")
    draft.owner = actor.id
    if actor.room:
        raise UserError(
            tr("Accounts are connected in our direct chat. If you sent a secret here, change it.")
        )
    if len(own(db, actor)) >= MOST and not _namesake(db, actor, connector, draft):
        raise UserError(tr("You have {limit} connections, which is the limit.", limit=MOST))
