"""The WhatsApp adapter against the local Agent Platform."""

import asyncio
from contextlib import closing

import pytest

from adapters.channel import Misconfigured, Outgoing, RateLimited, Refused, Unreachable
from adapters.envelope import Address
from adapters.markdown import parse
from adapters.page import Page
from adapters.whatsapp import api
from adapters.whatsapp.markup import marked_up
from tests.adapters.hosting import opened, reply, running
from tests.harness import House
from tests.servers.whatsapp import WhatsAppServer
from tests.support import until


@pytest.fixture
async def server():
    async with WhatsAppServer() as server:
        yield server
    assert server.violations == []


@pytest.fixture
async def ann(server):
    server.creator = await server.user("ann")
    return Address("whatsapp", server.creator)


async def test_a_message_is_neither_passed_nor_marked_read_before_its_commit(server, channel, host, ann):
    async with running(channel, host):
        host.may_commit.clear()
        id = await server.say("ann", "one")
        await until(lambda: host.commits_begun)
        await channel.typing(ann)
    assert not server.read and not host.stored_cursors
    host.may_commit.set()
    async with running(channel, host):
        await channel.typing(ann)
    assert [(one.text, one.sender.name) for one in host.envelopes] == [("one", "Ann")] and server.read == {id}


async def test_a_backlog_is_read_in_order_past_what_is_no_message(server, channel, host):
    await server.receive("ann", "reaction", {"message_id": "x", "emoji": "👍"})
    await server.receive("ann", "text", "of another shape")
    for number in range(150):
        await server.say("ann", str(number))
    async with running(channel, host):
        assert [one.text for one in await host.got(150)] == list(map(str, range(150)))
    assert {one.sender.name for one in host.envelopes} == {"Ann"}


async def test_a_reply_quotes_and_a_voice_note_is_fetched_from_whatsapp_alone(server, channel, host, ann):
    async with running(channel, host):
        id = await channel.send(ann, reply("Tea?"))
        await server.say("ann", "", file=("note.ogg", b"OggS"), reply_to=id)
        [envelope] = await host.got(1)
    [note] = envelope.attachments
    assert (envelope.quote.text, envelope.replies_to, note.kind) == ("Tea?", id, "voice")
    assert await channel.download(note, 4) == b"OggS"
    with pytest.raises(Refused, match="larger"):
        await channel.download(note, 3)
    async with WhatsAppServer() as other:
        server.media_url = other.url
        with pytest.raises(Refused, match="not known to be its own"):
            await channel.download(note, 4)
    server.media.clear()
    with pytest.raises(Refused, match="No media"):
        await channel.download(note, 4)


@pytest.mark.parametrize(
    ("name", "content", "shown"),
    [
        ("a.png", b"\x89PNG", "image"),
        ("a.png", b"text", "a.png"),
        ("表.csv", b"1", "表.csv"),
        ("a.pdf", b"%", "a.pdf"),
    ],
)
async def test_any_file_goes_as_a_type_that_is_accepted(server, channel, ann, tmp_path, name, content, shown):
    (tmp_path / name).write_bytes(content)
    await channel.send(ann, Outgoing(key="k", page=Page(""), file=tmp_path / name))
    assert [one.files for one in await server.shown(ann.chat)] == [{shown: content}]


async def test_the_allowances_of_a_minute_lose_nothing(server, channel, host, ann, monkeypatch):
    monkeypatch.setattr(api, "PAUSE", 0.05)
    server.minute = 3600
    async with running(channel, host):
        for number in range(12):
            await channel.send(ann, reply(str(number)))
        with pytest.raises(RateLimited):
            await channel.send(ann, reply("one too many"))
        while not server.refused_polls:
            await server.say("ann", "more")
            await asyncio.sleep(0.01)
        await server.say("ann", "last")
        server.minute = 0
        await until(lambda: host.envelopes and host.envelopes[-1].text == "last")


async def test_neither_an_unreadable_message_nor_a_failed_delivery_passes_unnoticed(
    server, channel, host, ann
):
    server.report("wamid.1", "failed", ann.chat)
    await server.receive("ann", "location", {"latitude": 1, "longitude": 2})
    async with running(channel, host):
        assert [one.text for one in await host.got(1)] == ["[location, which cannot be read here]"]
    assert [chat for chat, _ in host.losses] == [ann.chat]


async def test_failures_name_their_cause(server, channel, host, ann, tmp_path):
    with pytest.raises(Refused, match="creator"):
        await channel.send(Address("whatsapp", await server.user("ben")), reply("Hello"))
    with pytest.raises(Refused):
        await channel.probe(ann)
    async with opened(server, tmp_path, token="revoked") as other:
        for call in (other.check(), other.send(ann, reply("Hello"))):
            with pytest.raises(Misconfigured, match="API key"):
                await call
    run = asyncio.create_task(channel.run(host))
    await until(lambda: server.is_polled)
    await channel.check()
    with pytest.raises(Unreachable, match="another program"):
        await run


def test_markdown_becomes_whatsapps_marks():
    page = parse(
        "# Plan\n\n***Both*** ~~no~~ [here](https://x.test) snake_case\n\n> a\n> b\n\n```py\nx*y\n```"
    )
    shown = marked_up(page).replace("_*Both*_", "*_Both_*")
    assert shown == "*Plan*\n\n*_Both_* ~no~ here (https://x.test) snake_case\n\n> a\n> b\n\n```x*y```"


async def test_a_name_outlasts_a_restart_though_updates_do_not_repeat_it(server, model, tmp_path):
    with closing(await House(tmp_path / "home", model, server).admit()) as house:
        for _ in range(2):
            async with house.app():
                await house.ask("ann", "Hello")
        assert house.query("select name from accounts where channel = 'whatsapp'") == [("Ann",)]
