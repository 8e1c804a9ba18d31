"""What admins do to people and rooms, from a chat, the shell or the dashboard. Each action is recorded."""

from typing import Any

from sqlalchemy import Connection

from bot.access import Access
from bot.errors import UserError
from memory import inbox, outbox, people, rooms, sessions
from memory.identity import audit, pairing, personal
from memory.inbox import Turn
from memory.outbox import OutboxMessage
from memory.people import ROLES, Person
from memory.rooms import Room
from memory.scopes import OPERATOR

ROOM_SWITCHES = {"mention": "mention_only", "shared": "shared", "recording": "recording"}


def everyone(db: Connection, access: Access) -> list[Person]:
    return access.persons(people.everyone(db))


def described(person: Person) -> dict[str, Any]:
    return {
        "id": person.id,
        "name": person.name,
        "role": "blocked" if any(account.blocked for account in person.accounts) else person.role or "none",
        "accounts": [f"{account.channel}:{account.user_id}" for account in person.accounts],
        "timezone": person.timezone,
    }


def find_person(db: Connection, access: Access, wanted: str, *, create: bool = False) -> Person:
    """By the number that the list shows, an account such as `telegram:1001`, or a name."""
    wanted, known = wanted.strip().lstrip("#"), everyone(db, access)
    found = [p for p in known if wanted == str(p.id) or wanted in described(p)["accounts"]]
    found = found or [p for p in known if wanted.casefold() in (a.name.casefold() for a in p.accounts)]
    channel, _, user_id = wanted.partition(":")
    if not found and create and user_id and channel in access.channels:
        return access.person(db, people.add(db, channel, user_id, wanted).scope)
    if len(found) > 1:
        raise UserError(f"Several people have that name; use one of {', '.join(str(p.id) for p in found)}.")
    if not found:
        raise UserError(
            "I know no such person. Give their number, their name, or an account like telegram:1001."
        )
    return found[0]


def pair(db: Connection, actor: int, code: str, role: str = "member") -> str:
    """Admit the stranger who was given this code, and return their name."""
    _check_role(role)
    if not (stranger := pairing.redeem(db, code)):
        raise UserError("That code is unknown or has expired. They get a new one when they write again.")
    account = people.find(db, stranger.channel, stranger.user_id)
    account = account or people.add(db, stranger.channel, stranger.user_id, stranger.name)
    account = people.change(db, account.scope, role=role, direct_chat=stranger.chat)
    outbox.add(
        db,
        OutboxMessage(address=account.address, text="You're in. What can I do for you?", scope=account.scope),
    )
    audit.record(db, actor, "pair", f"person {account.person} as {role}")
    return account.name


def set_role(db: Connection, access: Access, actor: int, person: Person, role: str) -> None:
    """With "none", the config alone decides again. One account gains the role, so unlinking copies none."""
    _check_may_change(actor, person)
    if role != "none":
        _check_role(role)
    own = {account.scope: access.own_role(account) for account in person.accounts}
    holder = next((scope for scope in sorted(own) if own[scope]), person.account.scope)
    for scope, had in own.items():
        if role == "none" or scope == holder or (had and ROLES.index(had) > ROLES.index(role)):
            people.change(db, scope, role=None if role == "none" else role)
    audit.record(db, actor, "role", f"person {person.id}: {role}")


def block(db: Connection, actor: int, person: Person, blocked: bool) -> None:
    _check_may_change(actor, person)
    for account in person.accounts:
        people.change(db, account.scope, blocked=blocked)
    if blocked:
        personal.stop_turns(db, [account.scope for account in person.accounts], "its sender was blocked")
    audit.record(db, actor, "block" if blocked else "unblock", f"person {person.id}")


def change_room(db: Connection, actor: int, channel: str, chat: str, name: str, /, **values: bool) -> Room:
    room = rooms.find(db, channel, chat) or rooms.add(db, channel, chat, name)
    sessions.end_epochs(db, [room.scope])
    audit.record(db, actor, "room", f"{room.address}: {', '.join(f'{k} = {v}' for k, v in values.items())}")
    return rooms.change(db, room.scope, **values)


def stop_turn(db: Connection, actor: int, turn: Turn) -> None:
    inbox.stop(db, turn, "an admin stopped it")
    if turn.is_from_person:
        outbox.add(
            db, OutboxMessage(address=turn.address, text="An admin stopped that turn.", scope=turn.scope)
        )
    audit.record(db, actor, "stop", f"turn {turn.id}")


def _check_role(role: str) -> None:
    if role not in ROLES:
        raise UserError(f"The roles are {', '.join(ROLES)}.")


def _check_may_change(actor: int, person: Person) -> None:
    scopes = [account.scope for account in person.accounts]
    if OPERATOR in scopes:
        raise UserError("The operator is always an admin.")
    if actor in scopes:
        raise UserError("You cannot do that to yourself; ask another admin.")
