import asyncio
import tempfile
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters import arrivals
from adapters.channel import Misconfigured, OutcomeUnknown, Outgoing, RateLimited, Refused, Unreachable
from adapters.envelope import Address, Attachment
from adapters.markdown import parse
from adapters.page import Page
from adapters.signal import receiving
from adapters.signal.channel import SignalChannel
from adapters.signal.config import SignalConfig
from adapters.signal.styles import styled
from tests.adapters.hosting import opened, reply, running, texts
from tests.servers.signal import ACCOUNT, PLACEHOLDER, SignalServer
from tests.support import until


@pytest.fixture
async def server():
    async with SignalServer() as server:
        yield server
        assert server.violations == []


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(receiving, "LEAVING_SECONDS", 60)
    monkeypatch.setattr(arrivals, "LAST_SECONDS", 60)


@pytest.fixture
async def ann(server):
    return Address("signal", await server.user("ann"))


def covered(text, style_range):
    start, length, style = style_range.split(":")
    units = text.encode("utf-16-le")[2 * int(start) : 2 * (int(start) + int(length))]
    return units.decode("utf-16-le"), style


def test_styles_count_utf16_and_links_and_quotes_are_spelled_out():
    text, ranges = styled(parse("🦜 [**site**](https://example.org) `x`\n\n> one\n> *two*"))
    assert text == "🦜 site (https://example.org) x\n\n> one\n> two"
    assert [covered(text, one) for one in ranges] == [
        ("site (https://example.org)", "BOLD"),
        ("x", "MONOSPACE"),
        ("> two", "ITALIC"),
    ]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["**", "`", "\n> ", "\n\n", "🦜", "汉" * 300, " a ", "[b](https://c.de)"])))
def test_every_page_fits_and_keeps_its_words(pieces):
    channel = SignalChannel("signal", SignalConfig(account=ACCOUNT, socket="/none"), Path())
    pages = [styled(page) for page in channel.paginate("".join(pieces))]
    assert all(len(text.encode()) <= 2000 for text, _ in pages)
    assert all(covered(text, one)[0] for text, ranges in pages for one in ranges)
    assert sum(text.count("汉") for text, _ in pages) == "".join(pieces).count("汉")


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"account": "0151 2345678"}, "country code"),
        ({"socket": "http://127.0.0.1:8080"}, "--http is not used"),
        ({"allow": ["+4915112345678"]}, "is not a Signal UUID"),
        ({"rooms": ["+/" + "A" * 41 + "="]}, "as '-_AAA"),
    ],
)
def test_a_wrong_setting_is_named(change, complaint):
    with pytest.raises(msgspec.ValidationError, match=complaint):
        msgspec.convert({"account": "+49 (151) 1234-5678", "socket": "/run/s"} | change, SignalConfig)


@pytest.mark.parametrize("accounts", [1, 2])
async def test_the_check_lists_groups_takes_no_message_and_refuses_a_daemon_that_would_lose_them(accounts):
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        async with SignalServer(path=f"{folder}/s", accounts=accounts) as server:
            room = await server.room("ann")
            await server.say("ann", "waiting")
            async with opened(server, Path(folder)) as channel:
                assert (await channel.check())[1].endswith(f"Family, whose id is {room}")
                assert len(server.queue) == 1
                server.mode = "on-start"
                with pytest.raises(Misconfigured, match="--receive-mode manual"):
                    await channel.check()
            assert server.violations == []
        async with opened(server, Path(folder)) as channel:
            with pytest.raises(Unreachable, match=f"{folder}/s"):
                await channel.check()


async def test_a_daemon_that_receives_unasked_is_a_fault_but_is_heard(server, channel, host):
    server.mode = "on-start"
    async with running(channel, host):
        await server.say("ann", "hello")
        await host.got(1)
        assert host.health[-1] == receiving.WRONG_MODE


async def test_a_stop_ends_the_subscription_and_stores_what_had_arrived(server, channel, host):
    async with running(channel, host):
        for number in range(50):  # the adapter gets no turn to read these before it is cancelled
            await server.say("ann", str(number))
    await server.say("ann", "50")
    assert len(server.queue) == 1
    async with running(channel, host):
        assert [one.text for one in await host.got(51)] == [str(number) for number in range(51)]


async def test_while_commits_fail_signal_keeps_the_rest(server, channel, host, monkeypatch):
    async def full(*_):
        raise OSError("no space left")

    monkeypatch.setattr(arrivals, "RETRY_SECONDS", 0.01)
    host.members, host.accept = {await server.user("ann")}, full
    async with running(channel, host):
        first = await server.say("ann", "one")
        await until(lambda: not server.subscriptions)
        second = await server.say("ann", "two")
        assert (len(server.queue), server.receipts) == (1, [])
        del host.accept
        assert [one.text for one in await host.got(2)] == ["one", "two"]
        await until(lambda: sorted(server.receipts) == [first, second])


async def test_a_silent_daemon_is_given_up(server, channel, host, monkeypatch):
    monkeypatch.setattr(receiving, "PING_SECONDS", 0.02)
    server.frozen = True
    with pytest.raises(OutcomeUnknown, match="did not answer"):
        await channel.run(host)


async def test_mentions_are_named_and_what_has_no_words_is_described_or_skipped(server, channel, host):
    room, ben = await server.room("ann", "ben"), await server.user("ben")
    await server.say("ben", "hi", room=room)
    mentions = [{"uuid": ben, "number": None, "start": 9}, server.bot | {"start": 0}]
    await server.emit(
        "ann", {"message": f"{PLACEHOLDER} 🦜 ask {PLACEHOLDER}", "mentions": mentions}, room=room
    )
    await server.emit("ann", {"reaction": {"emoji": "👍"}})
    server.notify({"envelope": {"timestamp": "malformed"}})
    server.notify({"envelope": {"timestamp": 1, "sourceUuid": None}, "exception": {"type": "Untrusted"}})
    await server.emit("ann", {"viewOnce": True, "attachments": [server.attachment("a.jpg", b"private")]})
    await server.emit("ann", {"contacts": [{"name": {"given": "Dan"}, "phone": [{"value": "+1555"}]}]})
    async with running(channel, host):
        _, asked, *rest = await host.got(4)
    assert (asked.text, asked.mentioned, asked.chat_name) == ("🦜 ask @Ben", True, "Family")
    assert (asked.address.chat, asked.sender.id) == (room, await server.user("ann"))
    assert [(one.text, one.attachments) for one in rest] == [
        ("[view-once media, which was not opened]", ()),
        ("[contact Dan +1555]", ()),
    ]


async def test_a_deletion_reaches_a_message_and_its_edits_but_nobody_elses(server, channel, host):
    first = await server.say("ann", "frist")
    edit = await server.emit("ann", {"message": "first"}, edits=first)
    await server.emit("ben", {"remoteDelete": {"timestamp": int(first)}})
    await server.emit("ann", {"remoteDelete": {"timestamp": int(edit)}})
    async with running(channel, host):
        await until(lambda: len(host.deletions) == 3)
    assert [(one.text, one.edited) for one in host.envelopes] == [("frist", False), ("first", True)]
    assert set(host.deletions[1:]) == {one.id for one in host.envelopes}
    assert host.deletions[0] not in host.deletions[1:]


async def test_a_quote_brings_a_file_only_from_its_own_chat(server, channel, host):
    room = await server.room("ann", "ben")
    note = await server.say("ann", "", file=("private.txt", b"mine"))
    await server.say("ben", "show it", room=room, reply_to=note)
    await server.say("ann", "show it", reply_to=note)
    async with running(channel, host):
        sent, forged, own = await host.got(3)
    assert (forged.quote.attachments, own.quote.attachments) == ((), sent.attachments)


async def test_voice_notes_and_long_texts_arrive_within_the_limit(server, channel, host):
    await server.emit("ann", {"attachments": [server.attachment(None, b"sound", "audio/aac")]})
    for text in ("a" * 2000, "a" * 3000):
        whole = server.attachment(None, b"a" * 3000, "text/x-signal-plain")
        await server.emit("ann", {"message": text, "attachments": [whole]})
    async with running(channel, host):
        spoken, cut, inline = await host.got(3)
    assert (spoken.attachments[0].kind, await channel.download(spoken.attachments[0], 5)) == (
        "voice",
        b"sound",
    )
    assert ([one.name for one in cut.attachments], inline.attachments) == (["message.txt"], ())
    unsized = Attachment("document", "a", "", server.attachment("a", bytes(500_000))["id"])
    with pytest.raises(Refused, match="too large"):
        await channel.download(unsized, 1000)


async def test_files_keep_their_names_and_one_too_large_for_the_daemon_is_refused(
    server, channel, ann, tmp_path
):
    (file := tmp_path / "a+b; c=报告,1.ogg").write_bytes(b"sound")
    await channel.send(ann, Outgoing(key="k", page=Page(""), file=file, voice=True))
    assert [(one.files, one.voice) for one in await server.shown(ann.chat)] == [({file.name: b"sound"}, True)]
    for size, complaint in ((15_000_000, "larger than"), (0, "empty")):
        file.write_bytes(bytes(size))
        with pytest.raises(Refused, match=complaint):
            await channel.send(ann, Outgoing(key="k", page=Page(""), file=file))


async def test_ten_edits_follow_each_other_and_an_eleventh_is_refused(server, channel, host, ann):
    sent = await channel.send(ann, reply("0"))
    for number in range(1, 11):
        await channel.edit(ann, sent, reply(str(number)))
    with pytest.raises(Refused):
        await channel.edit(ann, sent, reply("11"))
    assert await texts(server, ann.chat) == ["10"]
    await server.say("ann", "1", reply_to=server.latest_revision(sent))
    async with running(channel, host):
        assert (await host.got(1))[0].replies_to == sent


@pytest.mark.parametrize(
    ("failure", "error"),
    [
        ("UNREGISTERED_FAILURE", Refused),
        ("IDENTITY_FAILURE", Misconfigured),
        ("NETWORK_FAILURE", OutcomeUnknown),
        ("RATE_LIMIT_FAILURE", RateLimited),
    ],
)
async def test_a_send_fails_only_if_it_reached_nobody(server, channel, ann, failure, error):
    room = await server.room("ann", "ben")
    server.failures[ann.chat] = failure
    for attempt in (channel.send(ann, reply("hi")), channel.probe(ann)):
        with pytest.raises(error):
            await attempt
    sent = await channel.send(Address("signal", room), reply("hi", key="k-0", answers=f"{ann.chat}:17"))
    assert (await texts(server, room), server.quotes[sent]) == (["hi"], "17")


async def test_only_a_members_invitation_is_accepted_and_leaving_counts_at_once(server, channel, host, ann):
    host.members = {ann.chat}
    async with running(channel, host):
        foreign = await server.add_bot("eve", invited=True)
        room = await server.add_bot("ann", "ben", invited=True)
        await until(lambda: host.additions)
    assert (host.additions, server.groups[foreign]["isMember"]) == ([(room, "Family")], False)
    await server.leave("ben", room)
    members = [channel.is_member(room, await server.user(name)) for name in ("ann", "ben")]
    assert await asyncio.gather(*members) == [True, False]
