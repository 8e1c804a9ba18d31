import re
import time

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.channel import (
    Button,
    Misconfigured,
    OutcomeUnknown,
    Preview,
    RateLimited,
    Refused,
    Unreachable,
)
from adapters.envelope import Address
from adapters.markdown import parse
from adapters.slack import blocks, socket_mode
from adapters.slack.config import MANIFEST, SlackConfig
from tests.adapters.hosting import opened, reply, running
from tests.servers.slack import SlackServer
from tests.servers.slack_api import BOT, visible_text
from tests.support import ROOT, until


@pytest.fixture
async def server():
    async with SlackServer() as server:
        yield server
        assert server.violations == []


async def stream(channel, address, *texts, standing=None):
    for text in texts:
        preview = Preview(key="k1", page=parse(text), replaces=standing, recipient="UANN")
        standing = await channel.preview(address, preview)
    return standing


async def test_a_mention_is_one_message_however_it_arrives_and_a_lone_retry_counts(server, host, channel):
    room = await server.room("ann")
    async with running(channel, host):
        await until(lambda: host.stored_cursors)
        first = await server.say("ann", "a < b & c", room=room, mention=True)
        await server.emit(room, server.api.chats[room].messages[first], retry_attempt=3)
        unseen = server.api.add_message(room, {"user": "UANN", "text": "only the retry came"})
        await server.say("ann", "later", room=room)
        await server.emit(room, unseen, retry_attempt=1)
        await server.settled()
    assert [(each.text, each.mentioned, each.direct) for each in host.envelopes] == [
        ("a < b & c", True, False),
        ("later", False, False),
        ("only the retry came", False, False),
    ]
    assert host.envelopes[0].chat_name == "#family"


async def test_an_event_is_acknowledged_only_after_it_is_stored(server, host, channel):
    async with running(channel, host):
        host.may_commit.clear()
        begun = host.commits_begun
        await server.say("ann", "hello")
        await until(lambda: host.commits_begun > begun)
        assert server.unacknowledged
        host.may_commit.set()
        await server.settled()


async def test_a_message_that_could_not_be_stored_is_fetched_again(server, host, channel, monkeypatch):
    async def full_disk(*arguments):
        raise OSError("no space left")

    with monkeypatch.context() as patch, pytest.raises((Unreachable, OSError)):
        async with running(channel, host) as task:
            patch.setattr(host, "accept", full_disk)
            await server.say("ann", "hello")
            await task
    assert server.unacknowledged
    async with running(channel, host):
        assert (await host.got(1))[0].text == "hello"


async def test_only_a_change_of_text_is_an_edit(server, host, channel):
    chat = await server.direct_chat("ann")
    async with running(channel, host):
        sent = await server.say("ann", "see this")
        await host.got(1)
        await server.change(chat, sent, attachments=[{"from_url": "https://example.org", "title": "Preview"}])
        await server.change(chat, sent, reply_count=1)
        await server.change(chat, sent, text="see that")
        await server.remove(chat, sent)
        await server.settled()
    assert [(each.text, each.edited) for each in host.envelopes] == [("see this", False), ("see that", True)]
    assert host.deletions == [host.envelopes[0].id]


async def test_missed_pings_end_a_connection_and_no_socket_is_left_open(server, host, channel, monkeypatch):
    monkeypatch.setattr(socket_mode, "PING_SECONDS", 0.02)
    server.answers_pings = False
    for _ in range(12):
        with pytest.raises(Unreachable, match="lost"):
            await channel.run(host)
    await until(lambda: not server.sockets)
    assert server.connections == 12


@pytest.mark.slow
async def test_a_quiet_connection_is_kept_and_a_renewal_loses_nothing(server, host, channel, monkeypatch):
    monkeypatch.setattr(socket_mode, "PING_SECONDS", 4)
    chat = await server.direct_chat("ann")
    async with running(channel, host):
        await until(lambda: host.health.count("receiving") > 1)
        assert server.pings and server.connections == 1
        server.api.add_message(chat, {"user": "UANN", "text": "in between"})
        await server.sockets[0][0].send_json({"type": "disconnect", "reason": "refresh_requested"})
        assert (await host.got(1))[0].text == "in between"
        await until(lambda: len(server.sockets) == 1)


async def test_catch_up_reads_chats_and_threads_in_order_but_nothing_old(server, host, channel):
    room, chat = await server.room("ann"), await server.direct_chat("ann")
    server.api.add_message(chat, {"user": "UANN", "text": "long ago", "ts": "1000000000.000001"})
    host.rooms.add(room)
    async with running(channel, host):
        old = await server.thread("ann", room)
        await server.say("ann", "help here", room=room, thread=old, mention=True)
        for number in range(3):
            recent = await server.say("ann", str(number), room=room)
        await host.got(5)
    assert "long ago" not in [envelope.text for envelope in host.envelopes]
    host.envelopes.clear()
    server.api.page_size = 2
    await server.say("ann", "a", room=room, thread=old)
    await server.say("ann", "b", room=room, thread=recent)
    for text in "cde":
        await server.say("ann", text, room=room)
    await server.say("ben", "a first hello")
    async with running(channel, host):
        await server.say("ann", "f", room=room)
        got = await host.got(7)
    assert [each.text for each in got if not each.direct] == list("abcdef")
    assert [each.text for each in got if each.direct] == ["a first hello"]


async def test_a_channels_past_is_not_answered_on_being_added_to_it(server, host, channel):
    async with running(channel, host):
        room = await server.room("ann")
    host.rooms.add(room)
    server.api.add_message(room, {"user": "UANN", "text": "!status"})
    server.api.add_message(room, {"user": BOT, "subtype": "channel_join", "text": "joined"})
    server.api.add_message(room, {"user": "UANN", "text": "welcome"})
    async with running(channel, host):
        assert [each.text for each in await host.got(1)] == ["welcome"]


async def test_commands_by_slash_and_by_exclamation_mark(server, host, channel):
    room = await server.room("ann")
    async with running(channel, host):
        thread = await server.thread("ann", room)
        await server.say("ann", "!status all", room=room, thread=thread)
        await server.say("ann", "!nice one", room=room, thread=thread)
        await server.command("ann", "/status all", room=room)
        await server.command("ann", "")
        await server.command("ann", "what time is it?", room="DWITHBEN")
        await server.settled()
    assert [(each.text, each.mentioned, each.address.chat, each.quote) for each in host.envelopes[1:]] == [
        ("/status all", True, room, None),
        ("!nice one", False, room, None),
        ("/status all", True, room, None),
        ("/help", True, "DANN", None),
        ("what time is it?", True, "DANN", None),
    ]


async def test_a_mention_under_an_alert_carries_the_alerts_content(server, host, channel):
    room, ben = await server.room("ann"), await server.user("ben")
    attachment = {
        "title": "Disk full",
        "fields": [{"title": "Host", "value": "<https://example.org/db|db1>"}],
    }
    alert = {"subtype": "bot_message", "bot_id": "BALERT", "username": "Alerts", "text": ""}
    async with running(channel, host):
        thread = await server.post(room, alert | {"attachments": [attachment]})
        await server.post(room, {"user": "UANN", "text": f"<@{BOT}> ask <@{ben}> in <#C1|ops>"}, thread)
        first, asked = await host.got(2)
    assert first.sender.is_bot and asked.text == "ask @Ben in #ops"
    assert (asked.quote.sender.name, asked.quote.text) == (
        "Alerts",
        "Disk full\nHost\ndb1 (https://example.org/db)",
    )


async def test_only_full_members_are_in_the_workspace(server, host, channel):
    people = {
        "ann": {},
        "guest": {"is_restricted": True},
        "single": {"is_ultra_restricted": True},
        "partner": {"team_id": "TOTHER"},
        "app": {"is_bot": True},
    }
    async with running(channel, host):
        for name, profile in people.items():
            await server.user(name, **profile)
            await server.say(name, "hello")
        await server.notice("You have been removed from #general")
        got = await host.got(6)
    assert (got[5].sender.id, got[5].sender.is_bot) == ("USLACK", True)
    assert [each.sender.name for each in got if each.sender.in_workspace] == ["Ann"]
    assert got[0].sender.timezone == "Europe/Lisbon"


async def test_a_thread_gets_a_native_stream_that_ends_as_the_exact_reply(server, host, channel):
    room = await server.room("ann")
    address = Address("slack", room, await server.thread("ann", room))
    text = "Hi <!channel> and **all of you**, @here is code:\n\n```\nx = '<!here>' + 1\n```\n\nThe end."
    async with running(channel, host):
        standing = await stream(channel, address, *(text[:end] for end in range(1, len(text))))
        assert server.api.streaming == {standing} and not server.api.calls["chat.update"]
        assert not (await server.shown(room))[0].pings_everyone
        await channel.send(address, reply(text, replaces=standing))
    [shown] = await server.shown(room)
    assert (shown.text, shown.styles, shown.thread) == (parse(text).text, {"bold", "block"}, address.thread)
    assert not shown.pings_everyone and not server.api.streaming


@pytest.mark.parametrize("mishap", ["expired", "rewritten", "restart", "forbidden", "deleted"])
async def test_edits_take_over_from_a_stream(server, host, channel, tmp_path, mishap):
    chat = await server.direct_chat("ann")
    address = Address("slack", chat, await server.thread("ann", chat))
    server.api.allows_streams = mishap != "forbidden"
    async with running(channel, host), opened(server, tmp_path) as restarted:
        standing = await stream(channel, address, "one two")
        if mishap == "expired":
            server.api.streaming.clear()
        if mishap == "deleted":
            await server.remove(chat, standing)
        text = "other words now" if mishap == "rewritten" else "one two three"
        await stream(restarted if mishap == "restart" else channel, address, text, standing=standing)
    assert [shown.text for shown in await server.shown(chat)] == [text]


async def test_previews_leave_room_for_the_finished_reply(server, channel):
    address = Address("slack", await server.direct_chat("ann"))
    standing = await stream(channel, address, *(f"step {number}" for number in range(80)))
    await channel.send(address, reply("done", replaces=standing))
    assert [shown.text for shown in await server.shown(address.chat)] == ["done"]


@pytest.mark.parametrize("in_thread", [False, True])
async def test_a_send_of_unknown_outcome_is_not_repeated_and_can_be_found(server, channel, in_thread):
    chat = await server.direct_chat("ann")
    address = Address("slack", chat, await server.thread("ann", chat) if in_thread else "")
    await server.lose_next_response()
    with pytest.raises(OutcomeUnknown):
        await channel.send(address, reply("once"))
    assert await channel.find(address, reply("once"), time.time()) is True
    assert await channel.find(address, reply("once"), time.time() + 7200) is True  # our clock is ahead
    assert await channel.find_preview(address, Preview(key="never sent", page=parse("on")), 0) is None
    assert await channel.find(address, reply("once", "k2"), time.time()) is False
    assert len(await server.shown(chat)) == 1


async def test_buttons_files_and_members(server, host, channel, tmp_path):
    room = await server.room("ann", "ben")
    async with running(channel, host):
        thread = await server.say("ann", "look", room=room, file=("cat.png", b"picture"))
        [file] = (await host.got(1))[0].attachments
        assert (file.kind, await channel.download(file, 7)) == ("image", b"picture")
        with pytest.raises(Refused, match="larger"):
            await channel.download(file, 6)
        server.api.files[file.handle]["url_private_download"] = server.url.replace("127.0.0.1", "localhost")
        with pytest.raises(Refused, match="outside Slack"):
            await channel.download(file, 7)
        address = Address("slack", room, thread)
        asked = await channel.send(address, reply("May I?", buttons=[Button("Allow", "/approve 7")]))
        await server.press("ben", room, asked, "Allow")
        pressed = (await host.got(2))[1]
        assert (pressed.text, pressed.sender.name, pressed.address) == ("/approve 7", "Ben", address)
    (path := tmp_path / "notes ü.txt").write_bytes(b"notes")
    await channel.send(Address("slack", "UANN"), reply("", file=path))
    assert (await server.shown("DANN"))[0].files == {"notes ü.txt": b"notes"}
    await server.leave("ben", room)
    assert [await channel.is_member(room, user) for user in ("UANN", "UBEN")] == [True, False]


async def test_faults_say_what_to_fix(server, host, channel, tmp_path):
    assert "@mynah in Home" in (await channel.check())[0]
    with pytest.raises(Refused, match="invited"):
        await channel.send(Address("slack", "CNOWHERE"), reply("hello"))
    await server.rate_limit(30)
    with pytest.raises(RateLimited):
        await channel.send(Address("slack", await server.direct_chat("ann")), reply("hello"))
    for setting, value in {"bot_token": "xoxb-wrong", "app_token": "xapp-wrong"}.items():
        async with opened(server, tmp_path, **{setting: value}) as wrong:
            with pytest.raises(Misconfigured, match=setting):
                await wrong.run(host)
    server.api.scopes.remove("im:history")
    with pytest.raises(Misconfigured, match="im:history"):
        await channel.check()
    with pytest.raises(msgspec.ValidationError, match="must start with xoxb-"):
        msgspec.convert({"bot_token": "xapp-1", "app_token": "xoxb-1"}, SlackConfig)


def test_the_deployed_manifest_is_the_packaged_one():
    assert (ROOT / "deploy/slack-app-manifest.yaml").read_text() == MANIFEST.read_text()


PIECES = [
    "<",
    "!",
    "channel",
    "@",
    "here",
    "U1",
    ">",
    "**",
    "`",
    "```\n",
    "\n",
    " ",
    "> ",
    "&lt;",
    "\\",
    "[a](",
]


@given(st.lists(st.sampled_from([*PIECES, "https://example.org/", ")", "é😀"]), max_size=25).map("".join))
def test_any_reply_keeps_its_text_and_pings_nobody(markdown):
    page = parse(markdown)
    content = blocks.message(page)
    assert visible_text(content) == page.text
    for parsed_by_slack in (content["text"], blocks.settled_markdown(page)):
        assert not re.search("<[!@]|@(here|channel)", parsed_by_slack)
