"""The tool with which the model reads a whole thread, or a room's recent talk."""

import asyncio
import math
import time
from datetime import datetime
from typing import TYPE_CHECKING

from adapters.channel import ChannelError
from adapters.envelope import Address
from agent.context import TurnContext
from agent.tools.base import Result, Tool, ToolError, tool
from bot.app import App
from bot.gateway import overheard
from memory import rooms
from memory.lazy import lazy_imports
from memory.rooms import Room

with lazy_imports():
    from memory.chats import room_talk

if TYPE_CHECKING:
    from bot.features.rooms.reading import Reading

MOST_MESSAGES = 200  # in one call
PLATFORM_SECONDS = 45
NOTES_CHARS = 1000
WHOLE_ROOM = "all"
NO_PAST = "This platform lets no bot read a chat's past."
UNREACHABLE = "The platform did not give the past: {error}."
ONLY_SOME_IS_KEPT = (
    "This is only what was said to you, and the last {count} other lines: the rest is not kept. If the "
    "answer is not here, say so. An admin can send /room recording on, which keeps the talk from then on."
)
ALL_IS_KEPT = "This is what was kept; talk from before the recording began is missing."
EARLIER = 'Earlier messages are left out. To read them, call again with before="{before}".'
BEFORE_ARRIVAL = "Anything from before you first saw the sender in this room is withheld."
THREAD = "The thread, oldest first, without your own messages:"
ROOM = "The room, oldest first, without your own messages:"
REPLIES = '[A thread begins here. To read its replies, call again with thread="{thread}".]'


def read_room_tool(app: App) -> Tool:
    @tool("read", role="guest", rare=True, untrusted=True, when=lambda context: not context.audience.sealed)
    async def read_room(context: TurnContext, room: str = "", thread: str = "", before: str = "") -> Result:
        """Read this whole thread, or a group's recent history, with the talk that was not said to you.
        room: in a private chat, the group's name. thread: an id that a result gave, or "all" for the group
        around this thread. before: an ISO time."""
        found, since = await _room_called(context, room)
        address = _address(context, found, thread.strip())
        chars = app.agent.config.result_chars - NOTES_CHARS
        read = await _read(app, context, found, address, (since, _moment(context, before)), chars)
        return Result(_shown(context, read, since, bool(address.thread)), [one.source for one in read.said])

    return read_room


async def _read(
    app: App, context: TurnContext, room: Room, address: Address, period: tuple[float, float], chars: int
) -> "Reading":
    """From the platform, or else from what is kept."""
    from bot.features.rooms import reading

    since, before = period
    try:
        async with asyncio.timeout(PLATFORM_SECONDS):
            past = await app.channels.adapter(room.channel).past(address, before, MOST_MESSAGES)
        if past:
            return await context.step(reading.store, room, past, since, chars)
        why = NO_PAST
    except (ChannelError, TimeoutError) as error:
        why = UNREACHABLE.format(error=str(error) or "it took too long")
    place = str(address) if address.thread else None
    kept = await context.store.read(room_talk.kept, room.scope, place, since, before, MOST_MESSAGES)
    read = reading.that_fit(kept, chars, len(kept) == MOST_MESSAGES)
    read.notes = [why, ALL_IS_KEPT if room.recording else ONLY_SOME_IS_KEPT.format(count=rooms.LINES_KEPT)]
    return read


def _shown(context: TurnContext, read: "Reading", since: float, is_thread: bool) -> str:
    notes = [*read.notes, *([BEFORE_ARRIVAL] if since else [])]
    if read.cut_at:
        # A moment later, so that no message with the same time is skipped.
        before = datetime.fromtimestamp(read.cut_at + 2e-6, context.person.zone).isoformat()
        notes.append(EARLIER.format(before=before))
    lines = [
        (one.time, overheard.as_line(context.person, one.time, one.sender, one.text)) for one in read.said
    ]
    lines += [(opened, REPLIES.format(thread=thread)) for thread, opened in read.threads.items()]
    lines.sort(key=lambda line: line[0])
    heading = THREAD if is_thread else ROOM
    return "\n".join(
        [*(f"[{note}]" for note in notes), heading, *([text for _, text in lines] or ["Nothing."])]
    )


async def _room_called(context: TurnContext, name: str) -> tuple[Room, float]:
    """With the time from which the sender may read it. A room reads only itself."""
    store, audience = context.store, context.audience
    reach = (
        dict((await context.chat.searchable()).rooms) if context.direct else {audience.scope: audience.since}
    )
    known = [room for scope in reach if (room := await store.read(rooms.get, scope))]
    wanted = name.strip().casefold().lstrip("#")
    exact = [room for room in known if wanted in (room.name.casefold().lstrip("#"), room.address.casefold())]
    found = exact or [
        room
        for room in known
        if wanted in room.name.casefold() or (room.name and room.name.casefold().lstrip("#") in wanted)
    ]
    if len(found) == 1:
        return found[0], reach[found[0].scope]
    if not context.direct:
        raise ToolError("From a group, only that group can be read. Leave `room` out.")
    names = ", ".join(f"{room.name!r} ({room.address})" for room in found or known)
    raise ToolError(
        f"Name one of these in `room`: {names}." if names else "The sender is in no group of yours."
    )


def _address(context: TurnContext, room: Room, thread: str) -> Address:
    if not thread and context.turn.address.startswith(f"{room.address}/"):
        return Address.parse(context.turn.address)
    return Address(room.channel, room.chat, "" if thread == WHOLE_ROOM else thread)


def _moment(context: TurnContext, text: str) -> float:
    latest = math.ceil(time.time()) + 3600  # the platform's clock may be ahead
    try:
        given = datetime.fromisoformat(text.strip()) if text.strip() else None
        return (
            min(latest, given.replace(tzinfo=given.tzinfo or context.person.zone).timestamp())
            if given
            else latest
        )
    except (ValueError, OverflowError):
        raise ToolError(f"{text!r:.60} is not a time like 2025-03-01T14:30.") from None
