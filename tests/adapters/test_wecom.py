import asyncio
import os
from contextlib import closing
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters import arrivals
from adapters.channel import (
    Button,
    Misconfigured,
    MustWriteFirst,
    OutcomeUnknown,
    Outgoing,
    Preview,
    RateLimited,
    Refused,
    Unreachable,
)
from adapters.envelope import Address
from adapters.markdown import parse
from adapters.page import Page
from adapters.wecom import channel as wecom
from adapters.wecom import chats, connection
from adapters.wecom.config import WeComConfig
from adapters.wecom.events import Callback, envelope_of
from bot.cluster.relay import RemoteChannel
from memory import people, rooms
from tests.adapters.hosting import opened, reply, running, texts
from tests.harness import House
from tests.servers.model import Reply
from tests.servers.wecom import BOT_ID, SECRET, WeComServer
from tests.support import until

ANN = Address("wecom", "Ann")


@pytest.fixture
async def server():
    async with WeComServer() as server:
        yield server
        assert server.violations == []


@pytest.fixture
async def asked(server, channel, host):
    """The id of Ann's message to a running channel."""
    async with running(channel, host):
        await server.say("ann", "hello")
        yield (await host.got(1))[0].id


def preview(text, answers, key="s1"):
    return Preview(key=key, page=parse(text), answers=answers)


def in_group(text):
    body = {"msgid": "1", "from": {"userid": "Ann"}, "chatid": "wr1", "chattype": "group", "msgtype": "text"}
    return envelope_of("wecom", msgspec.convert(body | {"text": {"content": text}}, Callback)).text


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("@小八 明天天气", "明天天气"),
        ("明天天气@小八", "明天天气"),
        ("@Mynah\u2005write to a@b.org", "write to a@b.org"),
        ("@Mynah /role @Ben admin", "/role @Ben admin"),
        ("/status @Mynah", "/status"),
        ("@Ben @Mynah who is right?", "@Ben @Mynah who is right?"),
        ("@小八明天天气", "@小八明天天气"),
    ],
)
def test_only_the_bots_own_mention_is_taken_out(typed, read):
    assert in_group(typed) == read


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["!", "\\!", "[a](https://b.cn)", "**", "<@Ann>", "<think>", "汉" * 4000, "\n"]))
)
def test_every_page_fits_and_makes_wecom_fetch_or_notify_nothing(pieces):
    channel = wecom.WeComChannel("wecom", WeComConfig(bot_id=BOT_ID, secret=SECRET), None)
    read = [WeComServer()._read(wecom._markup(page))[0] for page in channel.paginate("".join(pieces))]
    assert "".join(read).count("汉") == "".join(pieces).count("汉")


async def test_a_wrong_secret_is_named_and_not_shown(server, tmp_path):
    async with opened(server, tmp_path, secret="wrong-secret") as channel:
        with pytest.raises(Misconfigured, match="knows no bot") as raised:
            await channel.check()
    assert "wrong-secret" not in str(raised.value)


async def test_each_stream_belongs_to_the_message_that_it_answers(server, channel, host, asked):
    later = await server.say("ann", "and this")
    await host.got(2)
    one, two = await asyncio.gather(
        channel.preview(ANN, preview("One", asked)), channel.preview(ANN, preview("Two", later, "s2"))
    )
    await asyncio.gather(channel.send(ANN, reply("One", replaces=one)), channel.delete(ANN, two))
    assert await texts(server, "Ann") == ["One", "…"]
    assert [(one["answers"], one["finished"]) for one in server.streams.values()] == [
        (asked, True),
        (later, True),
    ]


async def test_the_reply_to_an_expired_stream_is_a_fresh_message(server, channel, asked):
    stream = await channel.preview(ANN, preview("Work", asked))
    server.expire_streams()
    await channel.send(ANN, reply("Worked.", replaces=stream, answers=asked))
    assert await texts(server, "Ann") == ["Work\n\n…", "Worked."]


async def test_a_push_waits_for_a_first_message_which_a_restart_remembers(server, channel, host, tmp_path):
    with pytest.raises(Unreachable):
        await channel.send(ANN, reply("Too early."))
    async with running(channel, host):
        with pytest.raises(MustWriteFirst):
            await channel.send(ANN, reply("Too early."))
        await server.say("ann", "hello")
        await host.got(1)
    assert "Ann" not in str(list(host.stored_cursors))
    async with opened(server, tmp_path) as restarted, running(restarted, host):
        await restarted.send(ANN, reply("Reminder."))
        server.heard.clear()
        with pytest.raises(MustWriteFirst):
            await restarted.send(ANN, reply("Lapsed."))
    assert await texts(server, "Ann") == ["Reminder."]


async def test_cards_hold_six_buttons_and_a_retry_repeats_no_part(server, channel, host, asked):
    buttons = [Button(f"Choice {number}", "/pick it") for number in range(8)]
    message = reply("Which?", buttons=buttons, answers=asked)
    server.faults = [0, 0, 846607]
    with pytest.raises(RateLimited):
        await channel.send(ANN, message)
    sent = await channel.send(ANN, message)
    (shown,) = await server.shown("Ann")
    assert (shown.text, shown.buttons) == ("Which?", [button.label for button in buttons])
    await server.press("ann", "Ann", shown.id, "Choice 7")
    await until(lambda: server.notes == {"Ann": "→ Choice 7"})
    press = host.envelopes[-1]
    assert (press.text, press.pressed) == ("/pick it", sent)
    await channel.send(ANN, reply("Picked.", key="k2", answers=press.id))
    assert await texts(server, "Ann") == ["Which?", "Picked."]


async def test_files_go_up_in_chunks(server, channel, asked, tmp_path):
    files = {"报告.pdf": os.urandom(1_200_000), "plot.png": b"\x89PNG and so on"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        await channel.send(ANN, Outgoing(key=name, page=Page(""), file=tmp_path / name))
    assert [shown.files for shown in await server.shown("Ann")] == [dict([one]) for one in files.items()]
    assert server.kinds == {"报告.pdf": "file", "plot.png": "image"}


@pytest.mark.parametrize("size", [1, 32, 100_001])
async def test_a_file_is_named_and_decrypted_until_it_expires(server, channel, host, asked, size):
    await server.say("ann", "", file=("报告 1.xlsx", content := os.urandom(size)))
    (file,) = (await host.got(2))[1].attachments
    assert ((await channel.described(file)).name, await channel.download(file, size)) == (
        "报告 1.xlsx",
        content,
    )
    with pytest.raises(Refused, match="larger than"):
        await channel.download(file, size - 1)
    server.files.clear()
    with pytest.raises(Refused, match="five minutes"):
        await channel.download(file, size)


async def test_every_kind_of_message_is_read_and_a_quote_is_outside_text(server, host, asked):
    await server.socket.send_str("not JSON")
    await server.emit("ann", {"msgtype": "text", "text": 7})
    await server.emit("ann", {"msgtype": "event", "event": {"eventtype": "enter_chat"}})
    await server.emit("ann", {"msgtype": "voice", "voice": {"content": "买牛奶"}})
    items = [{"msgtype": "text", "text": {"content": "Look"}}]
    items.append({"msgtype": "image", "image": server.attachment("a.png", b"picture")})
    await server.emit("ann", {"msgtype": "mixed", "mixed": {"msg_item": items}})
    await server.emit("ann", {"msgtype": "location"})
    await server.say("ann", "Is it true?", reply_to=asked)
    _, *arrived = await host.got(5)
    assert [(one.text, [file.kind for file in one.attachments]) for one in arrived] == [
        ("买牛奶", []),
        ("Look", ["image"]),
        ("[location, which cannot be read here]", []),
        ("Is it true?", []),
    ]
    assert (arrived[-1].quote.text, arrived[-1].quote.outside) == ("hello", True)


async def test_only_a_groups_last_writer_counts_as_in_it(server, channel, host, asked, monkeypatch):
    async def members(after):
        count = len(host.envelopes)
        await after
        await host.got(count + 1)
        return [user for user in ("Ann", "Ben") if await channel.is_member(room, user)]

    room = await server.room("ann", "ben")
    assert await members(server.say("ann", "hi", room=room, mention=True)) == ["Ann"]
    assert await members(server.say("ben", "hi", room=room, mention=True)) == ["Ben"]
    await channel.send(Address("wecom", room), reply("Due.", buttons=[Button("Done", "/done")]))
    assert not await channel.is_member(room, "Ben")
    assert await members(server.press("ann", room, (await server.shown(room))[-1].id, "Done")) == []
    assert await members(server.say("ann", "hi", room=room, mention=True)) == ["Ann"]
    monkeypatch.setattr(chats, "MEMBER_SECONDS", 0)
    assert not await channel.is_member(room, "Ann")


async def test_a_steady_connection_that_breaks_or_loses_its_subscription_is_replaced_at_once(
    server, channel, host, asked, monkeypatch
):
    monkeypatch.setattr(wecom, "STEADY_SECONDS", 0)
    await server.lose_next_response()
    with pytest.raises(OutcomeUnknown):
        await channel.send(ANN, reply("One."))
    await until(lambda: server.subscriptions == 2 and host.health[-1] == "receiving")
    server.socket = None
    with pytest.raises(Unreachable):
        await channel.send(ANN, reply("Two."))
    await until(lambda: server.subscriptions == 3)


async def test_a_second_program_and_a_silent_socket_end_the_connection(server, channel, host, monkeypatch):
    async with asyncio.TaskGroup() as tasks:

        async def evicted():
            with pytest.raises(Misconfigured, match="another program"):
                await channel.run(host)

        tasks.create_task(evicted())
        await until(lambda: host.health)
        await channel.check()
    monkeypatch.setattr(wecom, "STEADY_SECONDS", 600)
    monkeypatch.setattr(connection, "PING_SECONDS", 0.3)
    task = asyncio.create_task(channel.run(host))
    await until(lambda: len(host.health) > 1)
    server.frozen = True
    monkeypatch.setattr(connection, "ANSWER_SECONDS", 0.05)
    with pytest.raises(Unreachable, match="did not answer"):
        await task


async def test_messages_wait_in_memory_while_commits_fail(server, host, asked, monkeypatch):
    async def full(*_):
        raise OSError("no space left")

    monkeypatch.setattr(arrivals, "RETRY_SECONDS", 0.01)
    host.accept = full
    for text in ("one", "two"):
        await server.say("ann", text)
    await until(lambda: any("cannot be stored" in report for report in host.health))
    del host.accept
    assert [one.text for one in await host.got(3)] == ["hello", "one", "two"]
    await until(lambda: host.health[-1] == "receiving")


async def test_the_model_gets_a_file_under_its_own_name(server, model, tmp_path):
    with closing(await House(tmp_path / "home", model, server).admit()) as house:
        async with house.app():
            await server.until_reachable()
            await house.ask("ann", "", file=("菜单.txt", "饺子".encode()))
    assert "Attached document 菜单.txt" in str(model.requests[0]) and "饺子" in str(model.requests[0])


async def test_another_node_of_a_cluster_knows_the_traits_and_asks_for_a_files_name(
    server, channel, host, asked
):
    async def ask(_, method, *arguments):
        return msgspec.to_builtins(await getattr(channel, method)(*arguments))

    remote = RemoteChannel(channel, SimpleNamespace(ask=ask))
    await server.say("ann", "", file=("a.txt", b"words"))
    (file,) = (await host.got(2))[1].attachments
    assert host.envelopes[1].continued and not host.envelopes[0].continued
    assert (remote.has_edits, remote.check_interrupts) == (False, True)
    assert (await remote.described(file)).name == "a.txt"


async def test_who_has_left_a_group_reads_nothing_that_was_said_afterwards(server, model, tmp_path):
    with closing(await House(tmp_path / "home", model, server).admit()) as house:
        room = await house.room("ann", "ben")
        async with house.app() as app:
            await server.until_reachable()
            await house.ask("ben", "The picnic is on Friday", room=room)
            assert "Friday" in await house.ask("ben", "/search picnic")
            await server.leave("ben", room)
            await house.ask("ann", "The picnic is a surprise for Ben", room=room)
            assert "surprise" not in await house.ask("ben", "/search picnic")

            model.script(Reply("One moment, please.", stall=(stall := asyncio.Event())))
            calls = len(model.requests)
            await server.say("ann", "Pass it on", room=room, mention=True)
            await until(lambda: len(model.requests) > calls)
            await server.say("cat", "And me", room=room, mention=True)
            await until(
                lambda: (
                    len(
                        house.query(
                            "select 1 from inbox where finished is null and lane = :at", at=f"wecom:{room}"
                        )
                    )
                    == 2
                )
            )
            ann = await app.store.read(
                lambda db: app.access.person(db, people.find(db, "wecom", "Ann").scope)
            )
            assert await app.rights.is_in(ann, await app.store.read(rooms.find, "wecom", room))
            stall.set()


async def test_a_group_is_promised_nothing_that_needs_its_other_talk(server, model, tmp_path):
    with closing(await House(tmp_path / "home", model, server).admit()) as house:
        room = await server.room("ann", "ben")
        async with house.app():
            await server.until_reachable()
            told = await house.ask("ann", "/room allow", room=room, mention=True)
            assert "May the room read" in told and "Shall I keep" not in told and "last lines" not in told
            for command in ("/room recording on", "/room mention off"):
                assert "only the messages that mention" in await house.ask(
                    "ann", command, room=room, mention=True
                )
        assert house.query("select recording, mention_only from rooms") == [(False, True)]
