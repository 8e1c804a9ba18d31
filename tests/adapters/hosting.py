"""Runs an adapter with nothing behind it but a record of what it reports."""

import asyncio
from contextlib import asynccontextmanager, suppress

import msgspec

from adapters.channel import MenuEntry, Outgoing
from adapters.markdown import parse
from adapters.registry import find_platform
from tests.support import until


class RecordingHost:
    menu = (MenuEntry("status", "Show the state"), MenuEntry("people", "List people", admin_only=True))

    def __init__(self, rooms=(), members=()):
        self.envelopes, self.deletions, self.moves, self.health = [], [], [], []
        self.stored_cursors, self.rooms, self.members = {}, set(rooms), set(members)
        self.additions, self.invitations, self.losses = [], [], []
        self.may_commit = asyncio.Event()
        self.may_commit.set()
        self.commits_begun = 0
        self.admin_chats = set()

    async def accept(self, envelopes, cursors=None):
        self.commits_begun += 1
        await self.may_commit.wait()
        self.envelopes += [new for new in envelopes if all(new.id != old.id for old in self.envelopes)]
        self.stored_cursors |= cursors or {}

    async def locales(self):
        return {"": ""}

    async def cursors(self):
        return dict(self.stored_cursors)

    async def deleted(self, envelope_id):
        self.deletions.append(envelope_id)

    async def undelivered(self, chat, reason):
        self.losses.append((chat, reason))

    async def moved(self, old_chat, new_chat):
        self.moves.append((old_chat, new_chat))

    async def added(self, chat, name):
        self.additions.append((chat, name))

    async def invited(self, sender):
        self.invitations.append(sender)

    async def allowed_rooms(self):
        return self.rooms

    async def admits(self, user_id):
        return user_id in self.members

    async def admins(self):
        return self.admin_chats

    async def is_busy(self, address):
        return False

    def receiving(self):
        self.health.append("receiving")

    def troubled(self, reason):
        self.health.append(reason)

    async def got(self, count):
        await until(lambda: len(self.envelopes) >= count, 20)
        return self.envelopes


def reply(text, key="k1", **fields):
    return Outgoing(key=key, page=parse(text), **fields)


async def texts(server, chat):
    return [message.text for message in await server.shown(chat)]


@asynccontextmanager
async def opened(server, folder, **settings):
    platform = find_platform(server.name)
    config = msgspec.convert(server.settings() | settings, platform.config)
    channel = platform.connect(server.name, config, folder)
    try:
        yield channel
    finally:
        await channel.close()


@asynccontextmanager
async def running(channel, host):
    task = asyncio.create_task(channel.run(host))
    reports = len(host.health)
    try:
        await until(lambda: task.done() or "receiving" in host.health[reports:])
        yield task
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
