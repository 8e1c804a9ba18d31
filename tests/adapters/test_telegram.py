import asyncio
import logging
import traceback

import pytest
from msgspec.structs import replace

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
from adapters.envelope import Address
from adapters.page import Page
from adapters.telegram import channel as telegram
from adapters.telegram import polling
from adapters.telegram.config import TelegramConfig
from agent.tools.base import tool
from tests.adapters.hosting import RecordingHost, opened, running
from tests.servers.model import DEFAULT_ANSWER, Reply, last_text
from tests.servers.telegram import TOKEN, TelegramServer
from tests.support import until

ANN = Address("telegram", "1001")
HELLO = Outgoing(key="k", page=Page("hello"))


@pytest.fixture
async def server():
    async with TelegramServer(paced=False) as server:
        await server.user("ann")
        yield server
    assert server.violations == []


@pytest.fixture
async def channel(server, tmp_path):
    async with opened(server, tmp_path) as channel:
        yield channel


@pytest.fixture
async def host(channel):
    host = RecordingHost()
    host.admin_chats = {"1001"}
    async with running(channel, host):
        yield host


def requests(server, method):
    return [params for name, params in server.calls if name == method]


async def test_waiting_messages_come_in_order_and_are_confirmed_only_once_stored(server, channel):
    for text in "abc":
        await server.say("ann", text)
    host = RecordingHost()
    host.may_commit.clear()
    async with running(channel, host):
        await until(lambda: host.commits_begun)
    assert len(server.pending) == 3
    host.may_commit.set()
    async with running(channel, host):
        await until(lambda: not server.pending)
    assert [envelope.text for envelope in host.envelopes] == ["a", "b", "c"]


async def test_a_poll_that_hangs_is_given_up(server, channel, monkeypatch):
    monkeypatch.setattr(polling, "POLL_GRACE", 0.1)
    server.faults["getupdates"] = ["hang"]
    with pytest.raises(OutcomeUnknown):
        await channel.run(host := RecordingHost())
    assert host.health == []


async def test_conflicts_pass_once_but_mean_a_rival_when_they_return(server, channel, monkeypatch):
    monkeypatch.setattr(polling, "CONFLICT_PAUSE", 0.001)
    server.faults["getupdates"] = [409] * 3
    async with running(channel, host := RecordingHost()):
        await until(lambda: len(requests(server, "getupdates")) == 5)
        assert host.health[-1] == "receiving"
        server.faults["getupdates"] = [409]
        for count in (1, 2):
            await server.say("ann", "hi")
            await host.got(count)
        assert "another program is polling" in host.health[-1]


async def test_a_webhook_is_removed_and_its_messages_are_kept(server, channel, monkeypatch):
    monkeypatch.setattr(polling, "CONFLICT_PAUSE", 0.001)
    server.webhook = True
    await server.say("ann", "hi")
    async with running(channel, host := RecordingHost()):
        assert (await host.got(1))[0].text == "hi"


async def test_only_real_mentions_wake_the_bot(server, host):
    room = await server.room("ann")
    quiet = ["me@mynah_bot.org", "@mynah_bot_fan hi", "`@mynah_bot`", "/status@other_bot"]
    for text in [*quiet, "🦜 @MYNAH_BOT hi", "/search@mynah_bot cake"]:
        await server.say("ann", text, room=room)
    assert [(envelope.text, envelope.mentioned) for envelope in await host.got(6)] == [
        *((text, False) for text in quiet),
        ("🦜 hi", True),
        ("/search cake", True),
    ]


async def test_only_real_topics_are_threads(server, channel, host):
    room = await server.room("ann")
    topic = await server.thread("ann", room)
    answer = await channel.send(Address("telegram", room), HELLO)
    await server.say("ann", "a reply", room=room, reply_to=answer)
    message = await server.say("ann", "in the topic", room=room, thread=topic)
    await server.say("ann", "in General", room=room, message_thread_id=1, is_topic_message=True)
    reply, in_topic, in_general = await host.got(3)
    assert in_general.address == Address("telegram", room)
    assert (reply.address.thread, reply.mentioned, reply.quote.text) == ("", True, "hello")
    assert (in_topic.address.thread, in_topic.mentioned, in_topic.quote) == (topic, False, None)
    assert in_topic.link == f"https://t.me/c/{room[4:]}/{topic}/{message}"
    await channel.send(in_topic.address, Outgoing(key="k", page=Page("x"), answers=in_topic.id))
    assert [shown.thread for shown in await server.shown(room)] == ["", topic]
    assert requests(server, "sendmessage")[-1]["reply_parameters"]["message_id"] == int(message)


async def test_albums_and_long_pastes_are_marked_and_files_download(server, channel, host):
    for caption in ("look", ""):
        await server.say("ann", caption, file=("a.jpg", b"picture"), media_group_id="9")
    await server.say("ann", "x" * 4090)
    await server.say("ann", "", file=("a.ogg", b"sound"))
    envelopes = await host.got(4)
    assert [envelope.continued for envelope in envelopes] == [True, True, True, False]
    (photo,), (voice,) = envelopes[0].attachments, envelopes[3].attachments
    assert (photo.kind, voice.kind, await channel.download(photo, 7)) == ("image", "voice", b"picture")
    with pytest.raises(Refused, match="larger"):
        await channel.download(type(photo)("image", "a", "image/jpeg", photo.handle), 6)


async def test_unusual_messages_become_text_and_odd_ones_block_nothing(server, host):
    server.push(message={"message_id": "?"})
    link = {"type": "text_link", "offset": 3, "length": 4, "url": "https://example.org"}
    first = await server.say("ann", "🦜 this one", entities=[link])
    await server.say("ann", "/erase", forward_origin={"type": "hidden_user"})
    await server.say("ann", "", location={"latitude": 1.5, "longitude": 2.5})
    await server.say("ann", "/start")
    server.edit("1001", first, "🦜 that one")
    envelopes = await host.got(5)
    texts = ["🦜 this (https://example.org) one", "[forwarded] /erase", "[location 1.5, 2.5]", "/help"]
    assert [envelope.text for envelope in envelopes[:4]] == texts
    assert envelopes[4].edited


async def test_buttons_and_menus(server, channel, host):
    message = await channel.send(
        ANN, Outgoing(key="k", page=Page("Sure?"), buttons=[Button("Yes", "/yes 1")])
    )
    await server.press("ann", "1001", message, "Yes")
    assert (await host.got(1))[0].text == "/yes 1"
    await until(lambda: server.answered_presses and len(server.menus) == 2)
    assert server.menus == {None: ["status"], "1001": ["status", "people"]}


async def test_polls_checklists_places_and_forwards_are_read_whole(server, host):
    place = {"latitude": 1.5, "longitude": 2.5}
    options = [{"text": "Friday", "voter_count": 2}, {"text": "Never", "voter_count": 0}]
    tasks = [{"id": 1, "text": "tent", "completion_date": 9}, {"id": 2, "text": "pegs"}]
    gran = {"type": "user", "sender_user": {"id": 7, "first_name": "Gran"}}
    expected = {
        "[poll: When?]\n- Friday (votes: 2)\n- Never": {"poll": {"question": "When?", "options": options}},
        "[checklist: Pack]\n- [x] tent\n- [ ] pegs": {"checklist": {"title": "Pack", "tasks": tasks}},
        "[place: Inn, 1 High St] [location 1.5, 2.5]": {
            "venue": {"title": "Inn", "address": "1 High St", "location": place},
            "location": place,
        },
        "[forwarded from Gran] Hi": {"text": "Hi", "forward_origin": gran},
        "[forwarded from News] Hi": {"text": "Hi", "forward_origin": {"chat": {"title": "News"}}},
        "[story, which cannot be read here]": {"story": {"id": 1}},
    }
    for fields in expected.values():
        await server.post("ann", "1001", **fields)
    elsewhere = {"origin": gran, **server._stored("a.jpg", b"picture")}
    await server.say("ann", "And this?", external_reply=elsewhere)
    *envelopes, reply = await host.got(len(expected) + 1)
    assert [envelope.text for envelope in envelopes] == list(expected)
    assert (reply.quote.sender.name, reply.quote.outside, len(reply.quote.attachments)) == ("Gran", True, 1)


async def test_a_rich_message_gives_its_words_its_files_and_its_mention(server, host):
    def paragraph(*text):
        return {"type": "paragraph", "text": list(text)}

    link = {"type": "url", "text": {"type": "bold", "text": "this"}, "url": "https://example.org"}
    task = {"label": "1.", "has_checkbox": True, "is_checked": True, "blocks": [paragraph("tent")]}
    blocks = [
        paragraph({"type": "mention", "text": "@Mynah_bot", "username": "Mynah_bot"}, " read ", link),
        {"type": "details", "summary": "Kit", "blocks": [{"type": "list", "items": [task]}]},
        {"type": "table", "cells": [[{"text": "a"}, {}, {"text": "c"}]]},
        {"type": "divider"},
        {"type": "photo", **server._stored("a.jpg", b"picture"), "caption": {"text": "Camp"}},
    ]
    await server.say("ann", "", room=await server.room("ann"), rich_message={"blocks": blocks})
    (envelope,) = await host.got(1)
    assert envelope.text == "read this (https://example.org)\nKit\n1. [x] tent\na |  | c\nCamp"
    assert envelope.mentioned and [file.kind for file in envelope.attachments] == ["image"]


async def test_a_new_bots_messages_are_not_taken_for_repeats(house, monkeypatch):
    for token in (TOKEN, TOKEN.replace("4242", "4343")):
        monkeypatch.setattr("tests.servers.telegram.TOKEN", token)
        house.config["channels"]["telegram"]["token"] = token
        house.platform.start_numbering_again()
        house.platform.clear_history("1001")
        async with house.app():
            assert await house.ask("ann", "Hello") == DEFAULT_ANSWER


async def test_the_button_of_a_draft_stops_the_turn(house):
    house.model.script(Reply("Once upon a time " * 9, stall=asyncio.Event()))
    async with house.app():
        await house.platform.say("ann", "A story, please")
        await until(lambda: house.platform.drafts)
        house.platform.stop_draft("1001")
        await until(lambda: house.query("select 1 from inbox where state = 'stopped'"))
    assert house.query("select name from accounts where user_id = '1001'") == [("Ann",)]


async def test_a_draft_is_left_to_fade_while_a_tool_works(house, monkeypatch):
    @tool("read")
    async def wait(context) -> str:
        """Wait."""
        await until(lambda: house.platform.drafts)
        house.platform.calls.clear()
        await until(lambda: len(requests(house.platform, "sendchataction")) > 2)
        return f"{len(requests(house.platform, 'sendmessagedraft'))} more drafts"

    quick = replace(telegram._DRAFTED, preview_lifetime=0.02, typing_interval=0.01, preview_interval=0.01)
    monkeypatch.setattr(telegram, "_DRAFTED", quick)
    house.model.script(Reply(calls=[("wait", {})]))
    async with house.app(lambda app: app.agent.toolbox.add(wait)):
        await house.ask("ann", "Wait")
    assert last_text(house.model.requests[-1]) == "0 more drafts"


async def test_previews_are_drafts_in_direct_chats_and_edits_in_groups(server, channel):
    assert await channel.preview(ANN, Preview(key="k", page=Page("hel"))) is None
    assert (await server.previews("1001"), await server.shown("1001")) == (["hel"], [])
    group = Address("telegram", await server.room("ann"))
    standing = await channel.preview(group, Preview(key="k", page=Page("hel")))
    final = Outgoing(key="k", page=Page("hello"), replaces=standing)
    assert await channel.send(group, final) == await channel.send(group, final) == standing
    for _ in range(2):
        await channel.delete(group, standing)
    assert await channel.send(group, final) != standing
    assert [shown.text for shown in await server.shown(group.chat)] == ["hello"]


async def test_a_server_without_drafts_gets_edits(server, channel):
    server.faults["sendmessagedraft"] = [404]
    assert await channel.preview(ANN, Preview(key="k", page=Page("hel")))
    assert channel.limits(ANN).drafts is None


async def test_long_formatted_replies_are_accepted_whole(server, channel):
    for page in channel.paginate("🦜" * 5000 + "\n\n" + "🦜 **b** [l](https://example.org) " * 200):
        await channel.send(ANN, Outgoing(key="k", page=page.noted("x" * 40)))
    shown = await server.shown("1001")
    assert sum(message.text.count("🦜") for message in shown) == 5200
    assert shown[-1].styles == {"bold", "link"}


async def test_a_link_that_telegram_rejects_is_spelt_out(server, channel):
    await channel.send(ANN, Outgoing(key="k", page=channel.paginate("[here](http://nas:80)")[0]))
    assert (await server.shown("1001"))[0].text == "here\nhttp://nas:80"


async def test_files_go_as_photos_or_else_as_documents(server, channel, tmp_path):
    files = {"a.png": b"\x89PNG.", "broken.png": b"text", "résumé.txt": b"text"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        await channel.send(ANN, Outgoing(key="k", page=Page(""), file=tmp_path / name))
    assert [shown.files for shown in await server.shown("1001")] == [{n: c} for n, c in files.items()]
    assert len(requests(server, "senddocument")) == 2
    with pytest.raises(Refused, match="cannot be read"):
        await channel.send(ANN, Outgoing(key="k", page=Page(""), file=tmp_path / "gone"))


async def test_a_group_that_gets_a_new_id_is_followed(server, channel, host):
    old = await server.room("ann")
    new = await server.migrate("ann", old)
    await until(lambda: host.moves == [(old, new)])
    await channel.send(Address("telegram", old), HELLO)
    assert len(await server.shown(new)) == 1
    assert await channel.is_member(new, "1001")
    await server.leave("ann", new)
    assert not await channel.is_member(new, "1001")


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (502, Unreachable),
        (503, Unreachable),
        (408, Unreachable),
        (504, OutcomeUnknown),
        (403, Refused),
        (401, Misconfigured),
    ],
)
async def test_failures_are_sorted_and_never_show_the_token(server, channel, caplog, status, kind):
    caplog.set_level(logging.DEBUG)
    server.faults["sendmessage"] = [status]
    with pytest.raises(kind) as caught:
        await channel.send(ANN, HELLO)
    assert TOKEN not in "".join(traceback.format_exception(caught.value)) + caplog.text


async def test_a_rate_limit_and_a_lost_response_are_not_retried(server, channel):
    await server.lose_next_response()
    with pytest.raises(OutcomeUnknown):
        await channel.send(ANN, HELLO)
    assert await channel.find(ANN, HELLO, 0) is None
    await server.rate_limit(1000)
    with pytest.raises(RateLimited) as caught:
        await channel.send(ANN, HELLO)
    assert caught.value.retry_after > 900
    assert len(requests(server, "sendmessage")) == 2


async def test_a_server_that_is_off_is_unreachable(server, tmp_path, unused_tcp_port):
    async with opened(server, tmp_path, api_url=f"http://127.0.0.1:{unused_tcp_port}") as channel:
        with pytest.raises(Unreachable) as caught:
            await channel.check()
    assert TOKEN not in "".join(traceback.format_exception(caught.value))


async def test_proxy_variables_are_obeyed(server, tmp_path, monkeypatch, unused_tcp_port):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", server.url)
    async with opened(server, tmp_path, api_url=f"http://127.0.0.1:{unused_tcp_port}") as channel:
        assert "@Mynah_bot" in (await channel.check())[0]
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{unused_tcp_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    async with opened(server, tmp_path) as channel:
        assert await channel.check()


async def test_a_socks_proxy_is_used(server, tmp_path, monkeypatch):
    greetings = []

    async def hang_up(reader, writer):
        greetings.append(await reader.read(1))
        writer.close()

    async with await asyncio.start_server(hang_up, "127.0.0.1") as proxy:
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("http_proxy", f"socks5h://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        async with opened(server, tmp_path) as channel:
            with pytest.raises((Unreachable, OutcomeUnknown)):
                await channel.check()
    assert greetings == [b"\x05"]


def test_a_mistyped_token_is_named_but_not_shown():
    assert TelegramConfig(token=f" {TOKEN}\n").token == TOKEN
    with pytest.raises(ValueError, match="BotFather") as caught:
        TelegramConfig(token="secret")
    assert "secret" not in str(caught.value)


async def test_a_rate_limit_on_the_second_page_repeats_no_page(house):
    pages = [letter * 3000 for letter in "abc"]
    house.model.script(Reply("\n\n".join(pages)))
    house.platform.faults["sendmessage"] = [None, 429]
    async with house.app():
        await house.ask("ann", "Write a lot")
    assert await house.texts("ann") == pages
