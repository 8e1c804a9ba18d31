"""The Feishu adapter by itself, against the local server."""

import asyncio
import time
from contextlib import closing

import pytest

from adapters.channel import Button, Misconfigured, OutcomeUnknown, Preview, RateLimited, Refused, Unreachable
from adapters.envelope import Address
from adapters.feishu import connection, frames, history
from adapters.feishu.channel import UUID_SECONDS
from adapters.page import Page
from bot.health.checks import queues
from bot.health.types import Subject
from tests.adapters.hosting import opened, reply, running, texts
from tests.harness import House
from tests.servers.feishu import FeishuServer
from tests.servers.feishu_api import BOT
from tests.servers.model import Reply
from tests.speech import tone
from tests.support import until

ANN = Address("feishu", "ou_ann")


@pytest.fixture
async def server():
    async with FeishuServer() as server:
        await server.user("ann")
        server.api.enforces_rates = False
        yield server
        assert server.violations == []


@pytest.fixture
async def room(server, host):
    host.members.add("ou_ann")
    host.rooms.add(room := await server.room("ann", "ben"))
    return room


async def heard(server, host, saying):
    message_id = await saying
    await server.settled()
    return next(envelope for envelope in host.envelopes if envelope.id == message_id)


async def until_down(server):
    """From here on, only history has what is said."""
    await until(lambda: not server.sockets)
    server.repeats_events = False


async def test_an_event_is_acknowledged_only_after_its_commit(server, channel, host):
    async with running(channel, host):
        host.may_commit.clear()
        begun = host.commits_begun
        await server.say("ann", "hello")
        await until(lambda: host.commits_begun > begun)
    await until(lambda: not server.sockets)
    assert len(server.unacknowledged) == 1
    host.may_commit.set()
    async with running(channel, host):
        await server.settled()
    ((text, address, name),) = [(each.text, each.address, each.sender.name) for each in host.envelopes]
    assert (text, address, name) == ("hello", ANN, "Ann")


async def test_what_was_said_meanwhile_is_read_in_order_from_chats_and_threads(server, channel, host, room):
    async with running(channel, host):
        await server.say("ann", "first")
        joined = await server.thread("ann", room)
        await server.say("ann", "look", room=room, thread=joined, mention=True)
        other, recalled = [await server.thread("ben", room) for _ in range(2)]
        await server.settled()
    await until_down(server)
    host.envelopes.clear()
    for number in range(60):
        await server.say("ann", f"direct {number}")
    await server.say("ben", "in the old thread", room=room, thread=joined)
    await server.say("ben", "under an old message", room=room, thread=other)
    new = await server.thread("ben", room)
    await server.say("ben", "in a new thread", room=room, thread=new)
    await server.recall(await server.say("ben", "never mind", room=room))
    await server.recall(recalled)
    async with running(channel, host):
        await server.say("ann", "live")
        await host.got(65)
    assert [each.text for each in host.envelopes if each.direct] == [
        *(f"direct {n}" for n in range(60)),
        "live",
    ]
    assert [(each.text, each.address.thread) for each in host.envelopes if not each.direct] == [
        ("in the old thread", joined),
        ("under an old message", other),
        ("A new topic", new),
        ("in a new thread", new),
    ]
    assert host.deletions == [recalled]


async def test_only_the_latest_threads_are_read_again(server, channel, host, room):
    async with running(channel, host):
        threads = [await server.thread("ann", room) for _ in range(history.THREADS_READ + 1)]
        for thread in threads:
            await server.say("ann", "look", room=room, thread=thread, mention=True)
        await server.settled()
    await until_down(server)
    host.envelopes.clear()
    for thread in threads[:2]:
        await server.say("ann", "missed", room=room, thread=thread)
    async with running(channel, host):
        assert [each.address.thread for each in await host.got(1)] == [threads[1]]


async def test_a_chats_first_message_is_found_when_its_second_arrives(server, channel, host, room):
    async with running(channel, host):
        pass
    await until_down(server)
    await server.say("ann", "one")
    async with running(channel, host):
        await server.say("ann", "two")
        assert [each.text for each in await host.got(2)] == ["one", "two"]


async def test_nothing_is_answered_from_before_the_first_start_or_before_joining(server, channel, host, room):
    await until_down(server)
    for chat in (None, room):
        old = await server.say("ann", "/new", room=chat)
        server.api.messages[old]["create_time"] = str(int(time.time() - 600) * 1000)
    async with running(channel, host):
        later = await server.room("ann")
        server.api.add_message(server.api.chats[later], "ou_ann", "text", {"text": "/new"})
        await server.emit("im.chat.member.bot.added_v1", {"chat_id": later, "name": "家庭群"})
        await server.settled()
    host.rooms.add(later)
    async with running(channel, host):
        for chat in (None, room, later):
            await heard(server, host, server.say("ann", "now", room=chat))
    assert [each.text for each in host.envelopes] == ["now"] * 3
    assert host.additions == [(later, "家庭群")]


async def test_idling_probes_and_strangers_spend_no_quota(server, channel, host, monkeypatch):
    monkeypatch.setattr(connection, "PING_SECONDS", 0.01)
    async with running(channel, host):
        first = await heard(server, host, server.say("eve", "hello"))
        await heard(server, host, server.say("eve", "hello?", reply_to=first.id))
        await channel.probe(ANN)
        await until(lambda: server.pings > 5)
    async with running(channel, host):
        await heard(server, host, server.say("eve", "anyone?"))
    assert server.api.spent == {"GET /open-apis/bot/v3/info": 1}


async def test_a_socket_that_falls_silent_is_given_up(server, channel, host, monkeypatch):
    monkeypatch.setattr(connection, "SILENT_SECONDS", 0.1)
    server.answers_pings = False
    with pytest.raises(Unreachable, match="was lost"):
        await channel.run(host)


async def test_what_cannot_be_read_holds_nothing_up(server, channel, host):
    async with running(channel, host):
        event = frames.Frame(method=frames.DATA, headers={"type": "event"}, payload=b"{")
        for data in (b"\xff\xff", frames.encode(event)):
            await server.sockets[0][0].send_bytes(data)
        await server.emit("im.message.receive_v1", {})
        await server.emit("im.message.message_read_v1", {"reader": {}})
        await server.emit("card.action.trigger", {"action": {"value": "another app's"}})
        assert (await heard(server, host, server.say("ann", "你好🦜" * 3000))).text == "你好🦜" * 3000


POST = [
    [
        {"tag": "at", "user_id": "@_user_1"},
        {"tag": "text", "text": " see "},
        {"tag": "at", "user_id": "@_user_2"},
    ],
    [{"tag": "a", "text": "this", "href": "https://example.org"}, {"tag": "emotion", "emoji_type": "SMILE"}],
    [{"tag": "code_block", "language": "GO", "text": "a\nb"}],
]
CARD = {"schema": "2.0", "body": {"elements": [{"tag": "markdown", "content": "/new **alert**"}]}}


@pytest.mark.parametrize(
    ("kind", "content", "text", "forwarded"),
    [
        ("text", {"text": "@_user_1 /remind @_user_2 @_all"}, "/remind @Ben @all", ""),
        ("text", {"text": "！status"}, "/status", ""),
        ("text", {"text": "[a@b.cn](mailto:a@b.cn) [b.cn](http://b.cn/)"}, "a@b.cn b.cn", ""),
        ("text", {"text": "cut \ud83d"}, "cut \ud83d", ""),
        (
            "post",
            {"title": "Plan", "content": POST},
            "Plan\nsee @Ben\nthis (https://example.org)[SMILE]\na\nb",
            "",
        ),
        ("location", {"name": "家", "latitude": "1.5", "longitude": "2"}, "[location 1.5, 2] 家", ""),
        ("sticker", {"file_key": "k"}, "[sticker]", ""),
        (
            "vote",
            {"topic": "Lunch", "options": ["Rice"]},
            "[forwarded]\n[vote] Lunch\nRice",
            "[vote] Lunch\nRice",
        ),
        ("interactive", CARD, "[forwarded]\n/new alert", "/new alert"),
    ],
)
async def test_each_kind_of_message_is_read(server, channel, host, room, kind, content, text, forwarded):
    async with running(channel, host):
        saying = server.post("ann", kind, content, room=room, mentions=[BOT, "ou_ben"])
        envelope = await heard(server, host, saying)
    assert (envelope.text, envelope.forwarded, envelope.attachments) == (text, forwarded, ())
    assert (envelope.mentioned, envelope.direct, envelope.chat_name) == (True, False, "Family")


async def test_a_forwarded_bundle_is_outside_text_also_when_quoted(server, channel, host, room):
    async with running(channel, host):
        said = [
            await server.say("ben", "!status", room=room),
            await server.say("ben", "", file=("a.txt", b"a")),
        ]
        bundle = await heard(server, host, server.post("ann", "merge_forward", {}, bundle=said))
        asking = await heard(server, host, server.say("ann", "and?", reply_to=bundle.id))
    assert bundle.forwarded == "Ben: !status\nBen: [document: a.txt]" and bundle.text.endswith(
        bundle.forwarded
    )
    assert (asking.quote.text, asking.quote.outside) == (bundle.forwarded, True)


async def test_a_reply_quotes_the_bots_card_and_a_thread_does_so_once(server, channel, host, room):
    async with running(channel, host):
        card = await channel.send(
            Address("feishu", room), reply("**注意：**2 \\* 3", buttons=[Button("A", "/a")])
        )
        first, second = [
            await heard(server, host, server.say("ben", "x", room=room, thread=card)) for _ in "12"
        ]
        aside = await server.say("ann", "not for the bot", room=room)
        third = await heard(server, host, server.say("ben", "indeed", room=room, reply_to=aside))
    assert (first.quote.text, first.quote.outside, first.quote.sender.name) == ("注意：2 * 3", False, "Mynah")
    assert [(each.mentioned, each.quote) for each in (second, third)] == [(True, None), (False, None)]
    assert server.api.spent["GET /open-apis/im/v1/messages/{id}"] == 2


async def test_names_come_from_the_group_where_the_contacts_have_none(server, channel, host, room):
    server.api.outsiders.add("ou_ben")
    async with running(channel, host):
        assert (await heard(server, host, server.say("ben", "hi", room=room))).sender.name == "Ben"
        server.api.scopes -= {"contact:contact.base:readonly", "im:message.group_msg"}
        assert (await heard(server, host, server.say("ann", "hi"))).sender.name == "ou_ann"


async def test_a_press_keeps_its_thread_and_does_not_wait_for_messages(server, channel, host, room):
    async with running(channel, host):
        address = Address("feishu", room, await server.thread("ann", room))
        card = await channel.send(address, reply("Tea?", buttons=[Button("Yes", "/yes")]))
        await server.settled()
        host.may_commit.clear()
        begun = host.commits_begun
        await server.say("ann", "slow")
        await server.press("ben", room, card, "Yes")
        await until(lambda: host.commits_begun == begun + 2)
        host.may_commit.set()
        await server.settled()
    (press,) = [each for each in host.envelopes if each.pressed]
    assert (press.address, press.text, press.sender.name, press.pressed) == (address, "/yes", "Ben", card)


async def test_a_press_on_a_copy_of_somebody_elses_card_does_nothing(server, channel, host):
    async with running(channel, host):
        card = await channel.send(ANN, reply("Tea?", buttons=[Button("Yes", "/yes")]))
        await server.press("ben", ANN.chat, card, "Yes")
        await server.settled()
    assert host.envelopes == []


async def test_a_recall_is_reported(server, channel, host):
    async with running(channel, host):
        await server.recall(said := await server.say("ann", "oops"))
        await server.settled()
    assert host.deletions == [said]


@pytest.mark.parametrize(
    ("name", "caption", "kind"),
    [
        ("a.png", "", "image"),
        ("a.png", "look", "image"),
        ("a.ogg", "", "voice"),
        ("菜单.pdf", "", "document"),
    ],
)
async def test_a_file_is_downloaded_within_its_limit(server, channel, host, name, caption, kind):
    async with running(channel, host):
        envelope = await heard(server, host, server.say("ann", caption, file=(name, b"12345")))
    (file,) = envelope.attachments
    assert (envelope.text, file.kind, await channel.download(file, 5)) == (caption, kind, b"12345")
    with pytest.raises(Refused, match="larger"):
        await channel.download(file, 4)
    await server.recall(envelope.id)
    with pytest.raises(Refused, match="withdrawn"):
        await channel.download(file, 5)


async def test_a_file_goes_as_a_picture_a_voice_message_or_a_document(server, channel, tmp_path):
    speech = tone(1.5)
    files = {"a.png": b"\x89PNG", "false.png": b"text", '菜"单.pdf': b"%PDF", "said.ogg": speech}
    for number, (name, content) in enumerate(files.items()):
        (tmp_path / name).write_bytes(content)
        await channel.send(ANN, reply("", f"k{number}", file=tmp_path / name, voice=content is speech))
    assert [(each.kind, each.name, each.duration) for each in server.api.files.values()] == [
        ("image", "image", 0),
        ("stream", "false.png", 0),
        ("stream", '菜"单.pdf', 0),
        ("opus", "said.opus", pytest.approx(1500, abs=50)),
    ]
    assert [each.voice for each in await server.shown(ANN.chat)] == [False, False, False, True]
    for size, complaint in ((0, "empty"), (30 * 2**20 + 1, "larger")):
        with (tmp_path / "a.png").open("wb") as file:
            file.truncate(size)
        with pytest.raises(Refused, match=complaint):
            await channel.send(ANN, reply("", file=tmp_path / "a.png"))


async def test_a_send_can_be_repeated_for_most_of_an_hour(server, channel):
    await server.lose_next_response()
    with pytest.raises(OutcomeUnknown):
        await channel.send(ANN, reply("Once"))
    assert await channel.find(ANN, reply("Once"), time.time() - UUID_SECONDS + 60) is False
    await channel.send(ANN, reply("Once"))
    assert await texts(server, ANN.chat) == ["Once"]
    assert await channel.find(ANN, reply("Once"), time.time() - UUID_SECONDS) is None
    with pytest.raises(Refused):
        await channel.find_preview(ANN, Preview(key="p", page=Page("…")), time.time() - UUID_SECONDS)


async def test_a_reply_outlives_its_recalled_preview_and_its_recalled_thread(server, channel, room):
    address = Address("feishu", room, await server.thread("ann", room))
    first = await channel.preview(address, Preview(key="p", page=Page("One")))
    await server.recall(first)
    second = await channel.preview(address, Preview(key="p", page=Page("One two"), replaces=first))
    assert await texts(server, room) == ["One two"]
    for _ in range(2):
        await channel.delete(address, second)
    await server.recall(address.thread)
    await channel.send(address, reply("Done", replaces=second))
    assert [(each.text, each.thread) for each in await server.shown(room)] == [("Done", "")]
    with pytest.raises(Refused):
        await channel.edit(address, first, reply("Too late"))


async def test_each_failure_of_a_send_is_told_apart(server, channel, room):
    async def fault(kind, address=ANN):
        with pytest.raises(kind) as caught:
            await channel.send(address, reply("Hello"))
        return caught.value

    assert "NO availability" in str(await fault(Refused, Address("feishu", "ou_nobody")))
    for status, kind in ((404, Unreachable), (502, Unreachable), (500, OutcomeUnknown)):
        server.fail(status)
        await fault(kind)
    server.fail(0)
    await server.rate_limit(600)
    assert (await fault(RateLimited)).retry_after > 500
    await server.rate_limit(0)
    server.api.quota = 0
    assert "this month's Feishu API calls" in str(await fault(Misconfigured))
    with pytest.raises(Misconfigured):
        await channel.probe(ANN)
    await channel.probe(ANN)
    server.api.quota = None
    server.api.scopes.remove("im:message")
    assert "lacks the scope im:message;" in str(await fault(Misconfigured))
    server.api.scopes.add("im:message")
    server.api.tokens.clear()
    await fault(Unreachable)
    await channel.send(ANN, reply("Hello"))
    assert await texts(server, ANN.chat) == ["Hello"]


async def test_replies_wait_in_order_while_the_quota_is_spent_and_previews_can_be_off(
    server, tmp_path, model, monkeypatch
):
    monkeypatch.setattr(queues, "OUTAGE_SECONDS", -1)
    with closing(await House(tmp_path / "home", model, server).admit()) as house:
        house.config["channels"]["feishu"]["previews"] = False
        model.script(Reply("One, in several words.", pace=0.02))
        async with house.app() as app:
            await house.ask("ann", "/status")
            server.api.quota = 0
            await server.say("ann", "Count")
            await until(lambda: house.query("select 1 from outbox where finished is null"))
            await server.say("ann", "/new")
            await until(lambda: len(house.query("select 1 from outbox where finished is null")) == 2)
            await until(lambda: house.query("select 1 from outbox where outage is not null"))
            sending, _ = await queues.check_delivery(
                Subject.from_outside(app.config, app.store, ""), app.store
            )
            assert "this month's Feishu API calls are spent" in sending.fault
            server.api.quota = None
            await until(house.is_quiet)
    _, first, _ = await server.previews(ANN.chat)
    assert first == "One, in several words."


async def test_the_check_names_what_the_operator_must_change(server, channel, tmp_path):
    assert "may not work" not in " ".join(await channel.check())
    server.api.scopes.remove("im:resource")
    assert "lacks the scope im:resource;" in (await channel.check())[-1]
    server.api.has_bot = False
    with pytest.raises(Misconfigured, match="no bot yet"):
        await channel.check()
    async with opened(server, tmp_path, app_secret="wrong") as other:
        with pytest.raises(Misconfigured, match=r"rejects `app_id` or `app_secret`.*lark"):
            await other.check()


async def test_a_groups_past_and_members_are_read_but_no_other_chats_thread(server, channel, room):
    said = [await server.say("ann", f"line {number}", room=room) for number in range(70)]
    await server.say("ben", "aside", room=room, thread=said[-1])
    await channel.send(Address("feishu", room), reply("Mine"))
    private = await server.say("ann", "private")
    await server.say("ann", "more", thread=private)
    soon = time.time() + 60

    past = await channel.past(Address("feishu", room), soon, 61)
    assert [each.text for each in past.messages] == [f"line {number}" for number in range(10, 70)]
    assert (past.has_earlier, list(past.threads)) == (True, [said[-1]])
    earlier = await channel.past(Address("feishu", room), past.messages[0].time, 61)
    assert ([each.id for each in earlier.messages], earlier.has_earlier) == (said[:10], False)
    thread = await channel.past(Address("feishu", room, said[-1]), soon, 61)
    assert [each.text for each in thread.messages] == ["line 69", "aside"]
    for wrong in (private, "../chats"):
        with pytest.raises(Refused):
            await channel.past(Address("feishu", room, wrong), soon, 61)

    await server.leave("ben", room)
    assert await asyncio.gather(*(channel.is_member(room, user) for user in ("ou_ann", "ou_ben"))) == [
        True,
        False,
    ]
