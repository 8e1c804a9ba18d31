"""What admins do to rooms. A room is told of whatever changes who reads or keeps its talk."""

from sqlalchemy import Connection

from adapters.registry import platform_of
from bot.access import Access, Principal
from bot.errors import UserError
from i18n import speaking, tr, tr_noop
from memory import outbox, rooms, sessions
from memory.identity import audit, waiting_rooms
from memory.outbox import OutboxMessage
from memory.rooms import Room

HELLO = tr_noop("An admin has allowed me here. Mention me, or reply to me, to ask me something.")
HELLO_TO_MENTIONS = tr_noop("An admin has allowed me here. Mention me to ask me something.")
ONLY_MENTIONS = tr_noop("On this platform I get only the messages that mention me.")
KEEPING = {
    True: tr_noop("From now on I keep everything that is said here, so that I can search it and sum it up."),
    False: tr_noop(
        "I keep only what is said to me. To answer, I read the last lines here, or further back if asked."
    ),
}
READING = {
    True: tr_noop("Here I now also know the facts and skills that members have shared with the household."),
    False: tr_noop("Here I no longer know what members have shared with the household."),
}


def change_room(
    db: Connection, actor: Principal, access: Access, channel: str, chat: str, name: str, /, **values: bool
) -> Room:
    """A room that is not known yet is added, under `name`."""
    room, news = change_quietly(db, actor, access, channel, chat, name, **values)
    announce(db, room, news)
    return room


def change_quietly(
    db: Connection, actor: Principal, access: Access, channel: str, chat: str, name: str, /, **values: bool
) -> tuple[Room, str]:
    """For a caller who tells the room. Returns it, and what it must be told."""
    actor.require("admin")
    hears = hears_all(access, channel)
    if not hears and (values.get("recording") or values.get("mention_only") is False):
        raise UserError(tr(ONLY_MENTIONS))
    name = waiting_rooms.remove(db, channel, chat) or name
    before = rooms.find(db, channel, chat) or rooms.add(db, channel, chat, name)
    was_allowed = access.allows(db, before)
    sessions.end_epochs(db, [before.scope])
    changes = ", ".join(f"{key} = {value}" for key, value in values.items())
    audit.record(db, actor.id, "room", f"{before.address}: {changes}")
    room = rooms.change(db, before.scope, **values)
    news = [] if was_allowed else [HELLO]
    news += [KEEPING[room.recording]] if not was_allowed or room.recording != before.recording else []
    if not (hears or was_allowed):
        news = [HELLO_TO_MENTIONS, ONLY_MENTIONS]
    news += [READING[room.shared]] if room.shared != (before.shared and was_allowed) else []
    with speaking(access.locale_of(db, room.scope)):
        return room, " ".join(map(tr, news)) if access.allows(db, room) else ""


def hears_all(access: Access, channel: str) -> bool:
    platform = channel in access.channels and platform_of(channel, access.channels[channel])
    return not platform or platform.hears_rooms


def announce(db: Connection, room: Room, news: str) -> None:
    if news:
        outbox.add(db, OutboxMessage(address=room.address, text=news, scope=room.scope))
