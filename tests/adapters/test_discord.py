import asyncio
import logging
import time

import pytest

from adapters.channel import (
    Button,
    Misconfigured,
    OutcomeUnknown,
    Outgoing,
    Preview,
    RateLimited,
    Refused,
    Unreachable,
)
from adapters.discord import receiving
from adapters.envelope import Address
from adapters.page import Page
from tests.adapters.hosting import RecordingHost, opened, running, texts
from tests.servers.discord import DiscordServer
from tests.support import until

HELLO = Outgoing(key="k", page=Page("hello"))


@pytest.fixture
async def server():
    async with DiscordServer(paced=False) as server:
        yield server
    assert server.violations == []


@pytest.fixture
async def channel(server, tmp_path):
    async with opened(server, tmp_path, allow=[await server.user("ann"), "404"]) as channel:
        yield channel


@pytest.fixture
async def host(channel):
    async with running(channel, host := RecordingHost()):
        yield host


@pytest.fixture
async def ann(server):
    return Address("discord", await server.direct_chat("ann"))


async def test_what_was_said_while_down_comes_first_and_in_order(server, channel, monkeypatch):
    monkeypatch.setattr(receiving, "_SHORTEST_THREAD_LIFE", 0)
    room, other = await server.room("ann"), await server.room("ann")
    async with running(channel, host := RecordingHost(rooms=[room])):
        await server.say("ben", "before")
        await host.got(1)
    thread, archived = await server.thread("ann", room), await server.thread("ann", room)
    server.channels[archived]["archived"] = True
    for number in range(130):
        await server.say("ann", str(number), room=room)
    for place in (thread, archived):
        await server.say("ann", "in a thread", room=room, thread=place)
    await server.say("ann", "not allowed", room=other)
    await server.say("ann", "her first")
    await server.say("ben", "his second")
    async with running(channel, host):
        await server.say("ann", "live", room=room)
        await host.got(136)

    def said(chat, thread=""):
        return [e.text for e in host.envelopes if e.address == Address("discord", chat, thread)]

    assert said(room) == [*map(str, range(130)), "live"]
    assert said(room, thread) == said(room, archived) == ["in a thread"]
    assert said(await server.direct_chat("ann")) == ["her first"]
    assert said(await server.direct_chat("ben")) == ["before", "his second"]
    assert said(other) == []


async def test_a_dropped_connection_is_resumed(server, host):
    await server.drop_connection()
    await server.say("ann", "meanwhile")
    assert (await host.got(1))[0].text == "meanwhile"
    await until(lambda: server.gateway.resumes)
    assert len(server.gateway.logins) == 1


async def test_without_message_content_it_says_so_and_hears_mentions(tmp_path, caplog):
    async with DiscordServer(message_content=False) as server, opened(server, tmp_path) as channel:
        room = await server.room("ann")
        async with running(channel, host := RecordingHost()):
            await server.say("ann", "unheard", room=room)
            await server.say("ann", "heard", room=room, mention=True)
            await server.say("ann", "direct")
            assert [envelope.text for envelope in await host.got(2)] == ["heard", "direct"]
        assert len(server.gateway.logins) == 2
        assert "Message Content" in (await channel.check())[-1]
    assert "Message Content" in caplog.text and "developers/applications" in caplog.text


async def test_the_last_logins_of_the_day_are_not_spent(server, channel):
    server.logins_left = 3
    task = asyncio.create_task(channel.run(host := RecordingHost()))
    await until(lambda: host.health)
    task.cancel()
    await asyncio.wait([task])
    assert "logins" in host.health[0] and server.gateway.logins == []


async def test_a_command_is_acknowledged_even_while_storing_is_slow(server, host, monkeypatch):
    monkeypatch.setattr(receiving, "_ACKNOWLEDGE_WITHIN", 0.01)
    host.may_commit.clear()
    await server.command("ann", "/status now", room=await server.room("ann"))
    await until(lambda: server.acknowledged)
    host.may_commit.set()
    (envelope,) = await host.got(1)
    assert (envelope.text, envelope.mentioned, envelope.direct) == ("/status now", True, False)


async def test_a_press_that_cannot_be_acknowledged_still_runs(server, channel, host, ann, caplog):
    caplog.set_level(logging.INFO)
    message = await channel.send(
        ann, Outgoing(key="k", page=Page("Sure?"), buttons=[Button("Yes", "/yes 1")])
    )
    await server.press("ann", ann.chat, message, "Yes")
    server.interactions.clear()
    await until(lambda: "could not be acknowledged" in caplog.text)
    await server.say("ann", "still there")
    assert [envelope.text for envelope in await host.got(2)] == ["/yes 1", "still there"]


async def test_threads_belong_to_their_room_unless_they_are_private(server, channel, host):
    room = await server.room("ann", "ben")
    thread, private = await server.thread("ann", room), await server.thread("ann", room, private=True)
    for place in (thread, private):
        await server.say("ann", "hi", room=room, thread=place)
    public, secret = await host.got(2)
    assert (public.address, public.chat_name) == (Address("discord", room, thread), "kitchen")
    assert secret.address == Address("discord", private)
    ann, ben, eve = [await server.user(name) for name in ("ann", "ben", "eve")]
    asked = [(room, ben), (room, eve), (room, "404"), (private, ann), (private, ben)]
    assert [await channel.is_member(*pair) for pair in asked] == [True, False, False, True, False]


async def test_a_thread_is_given_the_message_that_it_started_from(server, channel, host):
    room = await server.room("ann", "ben")
    embed = {"title": "Disk full", "fields": [{"name": "Host", "value": "nas"}]}
    first = await server.say("ben", "Look", room=room, embeds=[embed], file=("log.txt", b"full"))
    thread = await server.thread_from("ann", room, first)
    for mention in (False, False, True, True):
        await server.say("ann", "What is this?", room=room, thread=thread, mention=mention)
    quotes = [envelope.quote for envelope in (await host.got(5))[1:]]
    assert [bool(quote) for quote in quotes] == [True, False, True, False]
    assert (quotes[2].text, quotes[2].outside) == ("Look\nDisk full\nHost: nas", True)
    assert await channel.download(quotes[2].attachments[0], 100) == b"full"


async def test_only_its_own_name_role_or_message_wakes_the_bot(server, channel, host):
    room = await server.room("ann")
    thread = await server.thread("ann", room)
    answer = await channel.send(Address("discord", room, thread), HELLO)
    await server.say("ann", f"<@{await server.user('other')}> hi", thread=thread)
    await server.say("ann", "hi", thread=thread, mention=True)
    await server.say("ann", f"<@&{server.bot_role}> hi", thread=thread)
    await server.say("ann", "hi", thread=thread, reply_to=answer)
    envelopes = await host.got(4)
    assert [(e.text, e.mentioned) for e in envelopes] == [("@Other hi", False), *[("hi", True)] * 3]
    assert envelopes[3].quote.text == "hello"


async def test_edits_and_deletions_are_reported(server, host, ann):
    key = await server.say("ann", "teh")
    message = server.messages[ann.chat][key]
    await host.got(1)
    server.announce("MESSAGE_UPDATE", message)
    server.announce("MESSAGE_UPDATE", message | {"content": "the", "edited_timestamp": "2025-01-01T00:00:00"})
    server.announce("MESSAGE_DELETE", {"id": key, "channel_id": ann.chat})
    await until(lambda: host.deletions == [key])
    assert [(envelope.text, envelope.edited) for envelope in host.envelopes] == [
        ("teh", False),
        ("the", True),
    ]


async def test_a_send_whose_answer_was_lost_is_not_doubled(server, channel, ann):
    await server.lose_next_response()
    with pytest.raises(OutcomeUnknown):
        await channel.send(ann, HELLO)
    assert await channel.find(ann, HELLO, time.time()) is False
    await channel.send(ann, HELLO)
    assert await texts(server, ann.chat) == ["hello"]
    assert await channel.find(ann, HELLO, time.time() - 600) is True
    assert await channel.find(ann, Outgoing(key="x", page=Page("other")), time.time() - 600) is False


async def test_a_preview_whose_id_was_lost_or_that_was_deleted_leaves_one_reply(server, channel, ann):
    await server.lose_next_response()
    with pytest.raises(OutcomeUnknown):
        await channel.preview(ann, Preview(key="p", page=Page("hel")))
    lost = Preview(key="p", page=Page("hello"))
    with pytest.raises(Refused, match="forgotten"):
        await channel.find_preview(ann, lost, time.time() - 600)
    standing = await channel.find_preview(ann, lost, time.time())
    assert [shown.id for shown in await server.shown(ann.chat)] == [standing]
    assert await texts(server, ann.chat) == ["hello"]
    for _ in range(2):
        await channel.delete(ann, standing)
    for _ in range(2):
        await channel.send(ann, Outgoing(key="k", page=Page("hello"), replaces=standing))
    assert await texts(server, ann.chat) == ["hello"]


async def test_long_text_full_of_marks_fits_and_pings_nobody(server, channel, ann):
    line = "@everyone <@1> a_b \\*c\\* 🦜 **bold**"
    for number, page in enumerate(channel.paginate(f"{line}\n" * 200)):
        await channel.send(ann, Outgoing(key=str(number), page=page.noted("*" * 40)))
    shown = await server.shown(ann.chat)
    assert sum(message.text.count("@everyone <@1> a_b *c* 🦜 bold") for message in shown) == 200
    assert not any(message.pings_everyone for message in shown)


async def test_files_go_both_ways(server, channel, host, ann, tmp_path):
    await server.say("ann", "", file=("cat.png", b"picture"))
    (picture,) = (await host.got(1))[0].attachments
    assert (picture.kind, await channel.download(picture, 7)) == ("image", b"picture")
    with pytest.raises(Refused, match="larger"):
        await channel.download(picture, 6)
    (path := tmp_path / 'my "résumé".txt').write_bytes(b"text")
    await channel.send(ann, Outgoing(key="k", page=Page(""), file=path))
    assert (await server.shown(ann.chat))[0].files == {"my _résumé_.txt": b"text"}


@pytest.mark.parametrize(
    ("status", "kind", "words"),
    [(502, Unreachable, "502"), (500, OutcomeUnknown, "500"), (403, Refused, "Send Messages")],
)
async def test_failures_are_sorted_and_not_retried(server, channel, ann, status, kind, words):
    server.faults = [status]
    with pytest.raises(kind, match=words):
        await channel.send(ann, HELLO)


async def test_a_rate_limit_is_passed_on(server, channel, ann):
    await server.rate_limit(20)
    with pytest.raises(RateLimited) as caught:
        await channel.send(ann, HELLO)
    assert caught.value.retry_after > 1


async def test_a_wrong_token_says_where_to_fix_it(server, tmp_path):
    async with opened(server, tmp_path, token="wrong") as channel:
        with pytest.raises(Misconfigured, match=r"`token` in \[channels.discord\]"):
            await channel.run(RecordingHost())


async def test_two_accounts_share_a_process(server, host, tmp_path):
    async with (
        DiscordServer() as second,
        opened(second, tmp_path) as channel,
        running(channel, other := RecordingHost()),
    ):
        await server.say("ann", "one")
        await second.say("ann", "two")
        assert [(await each.got(1))[0].text for each in (host, other)] == ["one", "two"]
