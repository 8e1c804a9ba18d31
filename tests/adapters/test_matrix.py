import asyncio
import json
import stat
import subprocess
import sys
from unittest.mock import AsyncMock

import msgspec
import pytest

from adapters.channel import (
    Button,
    ChannelError,
    Misconfigured,
    OutcomeUnknown,
    Outgoing,
    Preview,
    RateLimited,
    Refused,
    Unreachable,
)
from adapters.envelope import Address
from adapters.markdown import parse
from adapters.matrix import syncing
from tests.adapters.hosting import RecordingHost, opened, reply, running, texts
from tests.servers.matrix import MatrixServer, room_of
from tests.servers.synapse import MAX_UPLOAD
from tests.support import ROOT, until


@pytest.fixture
async def server():
    async with MatrixServer() as server:
        yield server
        assert server.violations == []


async def test_an_encrypted_exchange_streams_by_edits_and_survives_a_restart(server, host, channel, tmp_path):
    async with running(channel, host):
        await server.say("ann", "hello")
        [hello] = await host.got(1)
        assert (hello.text, hello.direct, hello.sender.name) == ("hello", True, "Ann")
        await channel.typing(hello.address)
        standing = await channel.preview(hello.address, Preview(key="k1", page=parse("One")))
        await channel.preview(hello.address, Preview(key="k1", page=parse("One two"), replaces=standing))
    devices = (await server.bot_keys())["device_keys"][server.bot]
    await server.say("ann", "while you were away")
    async with opened(server, tmp_path / "matrix") as again, running(again, host):
        assert (await host.got(2))[1].text == "while you were away"
        await again.send(hello.address, reply("One **two** <b> @room", replaces=standing))
        [shown] = await server.shown(hello.address.chat)
        assert (shown.text, shown.styles, shown.pings_everyone) == ("One two <b> @room", {"bold"}, False)
        await server.say("ann", "why?", reply_to=shown.id)
        assert (await host.got(3))[2].quote.text == "One two <b> @room"
    assert (await server.previews(hello.address.chat))[:2] == ["One", "One two"]
    assert (await server.bot_keys())["device_keys"][server.bot] == devices
    assert stat.S_IMODE((tmp_path / "matrix").stat().st_mode) == 0o700


async def signed_devices(server):
    """As another user's client checks them: the master key signs the key that signs the device."""
    ann = (await server.person("ann")).client
    keys = await server.call(ann, "POST", "keys/query", {"device_keys": {server.bot: []}})
    [master] = keys["master_keys"][server.bot]["keys"].values()
    [signing] = keys["self_signing_keys"][server.bot]["keys"].values()
    assert ann.olm.verify_json(keys["self_signing_keys"][server.bot], master, server.bot, master)
    devices = keys["device_keys"][server.bot]
    return [
        id_ for id_, device in devices.items() if ann.olm.verify_json(device, signing, server.bot, signing)
    ]


async def test_the_device_is_cross_signed_and_another_identity_is_replaced_only_on_request(server, tmp_path):
    async with opened(server, tmp_path / "first") as first, running(first, RecordingHost()):
        [original] = await signed_devices(server)
        assert original in (await first.check())[0]
    async with opened(server, tmp_path / "second") as second, running(second, RecordingHost()):
        assert "reset_identity" in (await second.check())[-1]
        assert await signed_devices(server) == [original]
    async with (
        opened(server, tmp_path / "second", reset_identity=True) as second,
        running(second, RecordingHost()),
    ):
        [replacement] = await signed_devices(server)
        assert replacement != original


async def test_a_long_gap_is_filled_in_order_and_old_history_is_left_alone(tmp_path, host):
    async with MatrixServer(encrypted=False) as server, opened(server, tmp_path) as channel:
        chat, ann = await server.direct_chat("ann"), await server.person("ann")
        await ann.send(chat, {"msgtype": "m.text", "body": "before the first start"})
        async with running(channel, host):
            await server.say("ann", "!status")
            await host.got(1)
        for number in range(35):
            await ann.client.room_send(
                room_of(chat), "m.room.message", {"msgtype": "m.text", "body": str(number)}
            )
        host.envelopes.clear()
        async with running(channel, host):
            assert [envelope.text for envelope in host.envelopes] == [str(number) for number in range(35)]


async def test_a_message_that_was_not_committed_comes_again(server, host, channel):
    chat = await server.direct_chat("ann")
    async with running(channel, host):
        host.may_commit.clear()
        begun = host.commits_begun
        await server.say("ann", "keep this")
        await until(lambda: host.commits_begun > begun)
    host.may_commit.set()
    async with running(channel, host):
        [envelope] = await host.got(1)
        assert (envelope.text, envelope.address.chat) == ("keep this", chat)


async def test_a_message_waits_for_its_key_across_a_restart(server, host, channel, monkeypatch):
    chat = await server.direct_chat("ann")
    async with server.keys_delayed("ann"):
        async with running(channel, host):
            sent = await server.say("ann", "early")
            await until(lambda: any(sent in value for value in host.stored_cursors.values()))
        monkeypatch.setattr(syncing, "MISSING_KEY_SECONDS", 0)
        host.locales = AsyncMock(return_value={"": "", chat: "de"})
        async with running(channel, host):
            [notice] = await until(lambda: texts(server, chat))
        assert "entschlüsseln" in notice and host.envelopes == []
    async with running(channel, host):
        assert [envelope.text for envelope in await host.got(1)] == ["early"]
        async with server.keys_delayed("ann"):
            sent = await server.say("ann", "early again")
            await until(lambda: any(sent in value for value in host.stored_cursors.values()))
        assert (await host.got(2))[1].text == "early again"


@pytest.mark.parametrize(("days", "answered"), [(6.9, ["early", "later"]), (7.1, ["later"])])
async def test_a_message_waits_seven_days_for_its_key(server, host, channel, days, answered):
    async with server.keys_delayed("ann"):
        async with running(channel, host):
            sent = await server.say("ann", "early")
            await until(lambda: any(sent in value for value in host.stored_cursors.values()))
        [held] = msgspec.json.decode(
            host.stored_cursors[f"held {server.bot}"], type=list[syncing.Undecrypted]
        )
        held.since, held.told = held.since - days * 86400, True
        host.stored_cursors[f"held {server.bot}"] = msgspec.json.encode([held]).decode()
        async with running(channel, host):
            pass
    await server.say("ann", "later")
    async with running(channel, host):
        assert [envelope.text for envelope in await host.got(len(answered))] == answered


async def test_invitations_are_taken_only_from_allowed_people(server, host, channel):
    host.members.add(await server.user("ann"))
    async with running(channel, host):
        pass
    strangers, chat = await server.invite_bot("eve"), await server.invite_bot("ann", name="Our chat")
    await server.say("ann", "sent before you joined", room=chat)
    async with running(channel, host):
        [envelope] = await host.got(1)
        assert (envelope.text, envelope.direct) == ("sent before you joined", True)
        assert (await server.keeper.joined_rooms()).rooms == [chat]
        host.members.add(await server.user("eve"))
        await server.say("ann", "I let her in", room=chat)
        await until(lambda: channel.is_member(strangers, server.bot))


async def test_a_chat_that_gains_a_third_person_is_not_direct_and_gets_nothing_private(server, host, channel):
    ann, chat = await server.person("ann"), await server.direct_chat("ann")
    async with running(channel, host):
        await server.say("ann", "just us")
        await host.got(1)
        assert await channel.direct_chat(ann.id) == chat
    await server.add("ben", chat)
    await server.say("ann", "three of us")
    async with running(channel, host):
        assert [envelope.direct for envelope in await host.got(2)] == [True, False]
        host.rooms.add(room_of(chat))
        private, group = (envelope.address for envelope in host.envelopes)
        assert await channel.preview(private, Preview(key="k1", page=parse("Your private"))) is None
        await channel.send(private, reply("Your private reminder"))
        await channel.send(group, reply("Hello, both", "k2"))
        new_chat = await channel.direct_chat(ann.id)
        await server.join("ann", new_chat)
        assert await texts(server, new_chat) == ["Your private reminder"]
        assert await texts(server, chat) == ["Hello, both"]

        host.rooms.clear()
        await server.leave("ann", chat)
        await server.leave("ann", new_chat)
        await server.say("ben", "now it is my chat", room=chat)
        assert (await host.got(3))[2].direct
        with pytest.raises(Refused, match="closed the chat"):
            await channel.send(private, reply("For Ann", "k3"))


async def test_configured_and_public_rooms_of_two_are_groups(server, host, channel):
    room, public = await server.room("ann"), await server.invite_bot("ann", preset="public_chat")
    await server.keeper.join(public)
    host.rooms.add(room)
    async with running(channel, host):
        await server.say("ann", "one", room=room)
        await server.say("ann", "two", room=public)
        assert [envelope.direct for envelope in await host.got(2)] == [False, False]


async def test_unusual_state_hides_neither_a_member_nor_an_open_door(server, host, channel):
    crowded, ann, ben = (
        await server.direct_chat("ann"),
        await server.person("ann"),
        await server.person("ben"),
    )
    await server.add("ben", crowded := room_of(crowded))
    odd = {"membership": "join", "displayname": "Ben", "reason": 1}
    assert (await ben.client.room_put_state(crowded, "m.room.member", odd, ben.id)).event_id
    open_to_space = await server.room("ann")
    rule = {"join_rule": "restricted", "allow": [{"type": "m.room_membership", "room_id": crowded}]}
    await ann.client.room_put_state(open_to_space, "m.room.join_rules", rule)
    async with running(channel, host):
        await server.say("ann", "one", room=crowded)
        await server.say("ann", "two", room=open_to_space)
        assert [envelope.direct for envelope in await host.got(2)] == [False, False]


async def test_a_damaged_key_message_or_ciphertext_stops_nothing(server, host, channel):
    chat, ann = await server.direct_chat("ann"), await server.person("ann")
    async with running(channel, host):
        [(device_id, device)] = (await server.bot_keys())["device_keys"][server.bot].items()
        damaged = {"algorithm": "m.olm.v1.curve25519-aes-sha2", "sender_key": "?"}
        damaged["ciphertext"] = {device["keys"][f"curve25519:{device_id}"]: {"type": 0, "body": "?"}}
        body = {"messages": {server.bot: {device_id: damaged}}}
        assert await server.call(ann.client, "PUT", "sendToDevice/m.room.encrypted/1", body) == {}
        for number, content in enumerate([{"algorithm": "m.megolm.v1.aes-sha2"}, {"algorithm": []}, damaged]):
            await server.call(
                ann.client, "PUT", f"rooms/{room_of(chat)}/send/m.room.encrypted/{number}", content
            )
        await server.say("ann", "hello")
        assert [envelope.text for envelope in await host.got(1)] == ["hello"]


async def test_mentions_commands_threads_edits_and_deletions(server, host, channel):
    room = await server.room("ann", "ben")
    async with running(channel, host):
        thread = await server.say("ann", "Mynah is a bird", room=room)
        asked = await server.say("ben", "is it?", room=room, thread=thread, mention=True)
        await server.say("ben", "!Status now", room=room)
        await server.say("ben", "!nice one", room=room)
        await server.post("ben", room, {"msgtype": "m.text", "body": ["malformed"]})
        await server.post("ben", room, {"msgtype": "m.notice", "body": "beep"})
        edit = {
            "msgtype": "m.text",
            "body": "* really?",
            "m.new_content": {"msgtype": "m.text", "body": "really?"},
        }
        edit["m.relates_to"] = {"rel_type": "m.replace", "event_id": asked}
        await server.post("ann", room, edit)  # not hers to edit
        await server.post("ben", room, edit)
        got = await host.got(6)
        assert [(each.text, each.mentioned, each.address.thread, each.edited) for each in got] == [
            ("Mynah is a bird", False, "", False),
            ("is it?", True, thread, False),
            ("/status now", True, "", False),
            ("!nice one", False, "", False),
            ("beep", False, "", False),
            ("really?", False, thread, True),
        ]
        assert got[1].quote.text == "Mynah is a bird" and got[4].sender.is_bot and got[5].sender.name == "Ben"
        await channel.send(got[1].address, reply("Yes"))
        assert [(each.text, each.thread) for each in await server.shown(room)] == [("Yes", thread)]
        await (await server.person("ben")).client.room_redact(room, asked)
        assert await until(lambda: host.deletions) == [asked]
        assert await channel.is_member(room, got[1].sender.id)
        await server.leave("ben", room)
        assert not await channel.is_member(room, got[1].sender.id)


async def test_a_reaction_presses_a_button_after_a_restart(server, host, channel):
    chat = await server.direct_chat("ann")
    address, buttons = Address("matrix", chat), [Button("Allow", "/approve 7"), Button("Deny", "/deny 7")]
    async with running(channel, host):
        standing = await channel.preview(address, Preview(key="k1", page=parse("May")))
        for _ in range(2):
            await channel.send(address, reply("May I?", buttons=buttons, replaces=standing))
    [shown] = await server.shown(chat)
    assert (shown.text, shown.buttons) == ("May I?", ["Allow", "Deny"])
    await server.press("ann", chat, shown.id, "Deny")
    async with running(channel, host):
        assert [(each.text, each.mentioned) for each in await host.got(1)] == [("/deny 7", True)]


@pytest.mark.parametrize("encrypted", [True, False])
async def test_files_go_both_ways(encrypted, host, tmp_path):
    async with MatrixServer(encrypted) as server, opened(server, tmp_path) as channel, running(channel, host):
        await server.say("ann", "look", file=("cat.png", b"picture"))
        [envelope] = await host.got(1)
        [file] = envelope.attachments
        assert (envelope.text, file.kind, file.name) == ("look", "image", "cat.png")
        assert await channel.download(file, 7) == b"picture"
        with pytest.raises(Refused, match="larger"):
            await channel.download(file, 6)
        (path := tmp_path / "notes ü.txt").write_bytes(b"notes")
        await channel.send(envelope.address, reply("", file=path))
        assert (await server.shown(envelope.address.chat))[0].files == {"notes ü.txt": b"notes"}
        path.write_bytes(bytes(MAX_UPLOAD + 1))
        with pytest.raises(Refused, match="larger"):
            await channel.send(envelope.address, reply("", "k2", file=path))
        assert server.violations == []


async def test_failed_sends_are_named_and_repeating_them_is_harmless(server, host, channel):
    address = Address("matrix", await server.direct_chat("ann"))
    with pytest.raises(Unreachable):
        await channel.send(address, reply("once"))
    async with running(channel, host):
        server.refuse = "sendToDevice"
        with pytest.raises(Unreachable):  # a message whose key did not leave could never be read
            await channel.send(address, reply("once"))
        server.refuse = None
        await server.rate_limit(30)
        with pytest.raises(RateLimited) as pause:
            await channel.send(address, reply("once"))
        assert 1 < pause.value.retry_after < 31
        await server.rate_limit(0)
        await server.lose_next_response()
        try:
            await channel.send(address, reply("once"))
        except OutcomeUnknown:
            assert await channel.find(address, reply("once"), 0) is False
        with pytest.raises(Refused, match="not in the room"):
            await channel.send(Address("matrix", "!other:localhost"), reply("lost", "k2"))
    async with running(channel, host):
        await channel.send(address, reply("once"))
        gone = await channel.preview(address, Preview(key="k3", page=parse("draft")))
        await channel.delete(address, gone)
        await channel.send(address, reply("anew", "k3", replaces=gone))
    assert await texts(server, address.chat) == ["once", "anew"]


async def test_the_last_edit_is_left_out_only_if_the_text_already_stands(server, host, channel):
    address = Address("matrix", await server.direct_chat("ann"))

    async def preview(key, text, replaces=None):
        return await channel.preview(address, Preview(key=key, page=parse(text), replaces=replaces))

    async with running(channel, host):
        standing = await preview("k1", "One two", await preview("k1", "One"))
        await channel.send(address, reply("One two", replaces=standing))
        assert await server.previews(address.chat) == ["One", "One two"]
        await preview("k2", "Three")
        await channel.send(address, reply("Three four", "k2", replaces=await preview("k2", "Three four")))
        standing = await preview("k3", "Five six", await preview("k3", "Five"))
        await (await server.person("ann")).client.room_redact(room_of(address.chat), standing)
        await until(lambda: host.deletions)
        await channel.send(address, reply("Five six", "k3", replaces=standing))
    assert await texts(server, address.chat) == ["One two", "Three four", "Five six"]


async def test_the_largest_pages_fit_an_encrypted_edit(server, host, channel):
    address = Address("matrix", await server.direct_chat("ann"))
    pages = channel.paginate("**😀<語** " * 1500)
    async with running(channel, host):
        standing = await channel.preview(address, Preview(key="k1", page=pages[0]))
        await channel.send(address, Outgoing(key="k1", page=pages[0].noted("x" * 40), replaces=standing))
    assert len(pages) > 1 and await texts(server, address.chat) == [pages[0].noted("x" * 40).text]


async def test_a_new_device_of_a_person_can_read_the_next_reply(server, host, channel):
    address = Address("matrix", await server.direct_chat("ann"))
    async with running(channel, host):
        await channel.send(address, reply("first"))
        phone = await server.log_in(await server.user("ann"))
        await phone.send(address.chat, {"msgtype": "m.text", "body": "from my phone"})
        await host.got(1)
        await channel.send(address, reply("second", "k2"))
    assert (await phone.read(address.chat))[-1].body == "second"


async def test_after_a_logout_it_logs_in_again_as_the_same_device(server, host, channel):
    chat = await server.direct_chat("ann")
    async with running(channel, host):
        devices = await signed_devices(server)
        token = json.loads(next(channel.folder.glob("*/login.json")).read_text())["token"]
    await server.http.post(
        f"{server.url}/_matrix/client/v3/logout", headers={"Authorization": f"Bearer {token}"}
    )
    async with running(channel, host):
        assert await signed_devices(server) == devices
        await server.say("ann", "still there?")
        await channel.send((await host.got(1))[0].address, reply("Yes"))
    assert await texts(server, chat) == ["Yes"]


async def test_a_dead_or_borrowed_token_and_a_wrong_password_say_what_to_fix(server, host, tmp_path):
    other = await server.log_in(server.bot, keys=False)
    async with opened(server, tmp_path / "a", password="", access_token=other.client.access_token) as channel:
        task = asyncio.create_task(channel.run(host))
        await until(lambda: host.health)
        async with opened(
            server, tmp_path / "b", password="", access_token=other.client.access_token
        ) as thief:
            with pytest.raises(Misconfigured, match="held by another client"):
                await thief.run(RecordingHost())
        await other.client.logout()
        await server.direct_chat("ann")
        with pytest.raises(ChannelError, match="logged Mynah out"):
            await task
        with pytest.raises(Misconfigured, match="needs a new login"):
            await channel.run(host)
    async with opened(server, tmp_path / "c", password="wrong") as channel:
        with pytest.raises(Misconfigured, match="`password`"):
            await channel.check()


def test_without_the_encryption_library_it_refuses_to_start():
    script = (
        "import sys; sys.modules['vodozemac'] = None\n"
        "from adapters.matrix import PLATFORM; PLATFORM.connect('matrix', None, None)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert "Misconfigured: Matrix needs its encryption library" in done.stderr


async def test_a_direct_chat_that_has_a_name_is_still_direct(server, host, channel):
    named = await server.invite_bot("ann", is_direct=True, name="My assistant")
    await server.keeper.join(named)
    async with running(channel, host):
        await server.say("ann", "hello", room=named)
        assert [envelope.direct for envelope in await host.got(1)] == [True]
