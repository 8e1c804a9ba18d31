"""Each stated limit of a platform, just below and just above it."""

import asyncio

import pytest

from adapters.channel import Limits, Pace, Refused
from adapters.envelope import Address
from adapters.markdown import utf16_length
from adapters.slack import events
from bot.gateway import pacing
from tests.adapters.hosting import opened, reply, running
from tests.servers.discord import DiscordServer
from tests.servers.slack import SlackServer
from tests.servers.telegram import TelegramServer

NOTE = "🦜" * 40  # the largest for which a page keeps room


@pytest.mark.parametrize(("platform", "limit"), [(TelegramServer, 4096), (DiscordServer, 2000)])
async def test_a_page_and_its_note_fill_a_message_exactly(tmp_path, platform, limit):
    text = "x" * (limit - utf16_length(f"\n\n{NOTE}"))
    async with platform() as server, opened(server, tmp_path) as channel:
        assert [len(channel.paginate(each)) for each in (text, text + "x")] == [1, 2]
        chat = await server.direct_chat("ann")
        await channel.send(Address(server.name, chat), reply(f"{text}\n\n{NOTE}"))
        assert utf16_length((await server.shown(chat))[0].text) == limit


async def test_a_telegram_page_has_at_most_100_spans(tmp_path):
    async with TelegramServer() as server, opened(server, tmp_path) as channel:
        assert [len(channel.paginate("`a` " * count)) for count in (100, 101)] == [1, 2]


@pytest.mark.parametrize(("platform", "limit"), [(TelegramServer, 50_000_000), (DiscordServer, 10 * 2**20)])
async def test_the_largest_file_goes_out_and_a_larger_one_is_refused(tmp_path, platform, limit):
    async with platform() as server, opened(server, tmp_path) as channel:
        address, path = Address(server.name, await server.direct_chat("ann")), tmp_path / "large.bin"
        with path.open("wb") as file:
            file.truncate(limit)
            await channel.send(address, reply("", file=path))
            file.truncate(limit + 1)
            with pytest.raises(Refused, match="large"):
                await channel.send(address, reply("", "k2", file=path))
        assert [len(shown.files["large.bin"]) for shown in await server.shown(address.chat)] == [limit]


async def test_slack_catches_up_in_its_last_20_threads_and_those_among_200_messages(tmp_path, host):
    async with SlackServer() as server, opened(server, tmp_path) as channel:
        server.api.enforces_rates = False
        room = await server.room("ann")
        host.rooms.add(room)

        def unheard(text, thread=""):
            return server.api.add_message(room, {"user": "UANN", "text": text}, thread)["ts"]

        joined = [unheard("a topic") for _ in range(21)]
        others = [unheard("a topic") for _ in range(201)]
        async with running(channel, host):
            for thread in joined:
                await server.say("ann", "look", room=room, thread=thread, mention=True)
            await server.settled()
        host.envelopes.clear()
        for thread in (*joined[:2], *others[:2]):
            unheard("missed", thread)
        async with running(channel, host):
            assert [each.address.thread for each in await host.got(2)] == [joined[1], others[1]]


async def test_a_slack_members_status_counts_after_five_minutes(tmp_path, host, monkeypatch):
    class Clock:
        now = 0
        monotonic = staticmethod(lambda: Clock.now)

    monkeypatch.setattr(events, "time", Clock)
    async with SlackServer() as server, opened(server, tmp_path) as channel, running(channel, host):
        for count, Clock.now in enumerate((0, 299, 301), 1):
            await server.say("ann", "hello")
            await host.got(count)
            await server.user("ann", is_restricted=True)
    assert [envelope.sender.in_workspace for envelope in host.envelopes] == [True, True, False]


async def test_previews_leave_the_last_write_of_a_burst_to_the_reply():
    chat = pacing.ChannelPace(None).chat("1", Limits(writes=Pace(per_second=0.001, burst=3)))

    async def goes_at_once(write):
        task = asyncio.create_task(write())
        await asyncio.sleep(0)
        return not task.cancel()

    writes = (chat.preview, chat.preview, chat.preview, chat.write, chat.write)
    assert [await goes_at_once(write) for write in writes] == [True, True, False, True, False]
