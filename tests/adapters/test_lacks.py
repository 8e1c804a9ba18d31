"""What the gateway does for a platform that lacks something. Telegram's adapter plays that platform."""

import time

import pytest
from sqlalchemy import update

from adapters.channel import MustWriteFirst
from adapters.telegram.channel import TelegramChannel
from bot.gateway import delivery
from bot.gateway.turns import Reply as Answer
from memory import outbox
from memory.chats import choices
from memory.outbox import OutboxMessage
from memory.reports import health
from tests.adapters.stage import NUMBERED
from tests.bot.test_channel_faults import link
from tests.servers.discord import DiscordServer
from tests.servers.model import DEFAULT_ANSWER, Reply
from tests.support import until

ASKING = Reply(calls=[("clarify", {"question": "Which?", "options": ["Red", "Blue"]})])


@pytest.fixture
def plain(house, monkeypatch):
    for name in ("has_edits", "has_previews", "most_buttons"):
        monkeypatch.setattr(TelegramChannel, name, 0)
    return house


def add_echo(app):
    async def echo(call):
        return Answer(f"Chose {call.argument}", in_place=True)

    app.commands.add("echo", "For tests", echo)


async def offer(house, app, *labels, to="~1002"):
    """As a reminder does, unasked. Returns the numbered lines."""
    buttons = [(label, f"/echo {label}") for label in labels]
    await app.store.write(outbox.add, OutboxMessage(address=f"telegram:{to}", text="Well?", buttons=buttons))
    await until(house.is_quiet)
    return NUMBERED.findall((await house.texts(room=to.lstrip("~")))[-1])


async def test_a_late_number_cannot_choose_from_a_newer_message(plain):
    ben = await plain.platform.user("ben")
    async with plain.app(add_echo) as app:
        assert await offer(plain, app, "tea", "*milk* [2]", to=f"~{ben}") == [
            ("1", "tea"),
            ("2", "*milk* [2]"),
        ]
        assert await offer(plain, app, "jam", to=ben) == [("3", "jam")]
    async with plain.app(add_echo) as app:
        for typed, chosen in (("1", "tea"), (" ３。", "jam"), ("[1]", "tea")):
            assert await plain.ask("ben", typed) == f"Chose {chosen}"
        plain.model.script(Reply("Not yours."), Reply("How many?"), Reply("Three it is."))
        assert await plain.ask("cat", "1") == "Not yours."
        assert await plain.ask("ben", "Order some eggs") == "How many?"
        assert await plain.ask("ben", "3") == "Three it is."
        assert await offer(plain, app, "toast", to=ben) == [("1", "toast")]


async def test_a_choice_is_taken_as_people_type_it_unless_it_is_unclear(plain):
    ben, room = await plain.platform.user("ben"), await plain.room("ben")
    async with plain.app(add_echo) as app:
        await offer(plain, app, "Tea", "Jam", to=ben)
        await offer(plain, app, "Tea", to=ben)
        for typed in ("二", "2️⃣", "#2", "选2", "第二个", "2)", "jam!"):
            assert await plain.ask("ben", typed) == "Chose Jam"
        assert await plain.ask("ben", "tea") == DEFAULT_ANSWER
        plain.model.script(ASKING, Reply("Blue it is."))
        await plain.ask("ben", "Paint it")
        await offer(plain, app, "Blue", to=ben)
        assert await plain.ask("ben", "blue") == "Blue it is."
        await offer(plain, app, "Jam", to=room)
        await plain.platform.say("ben", "Jam", room=room)
        assert await plain.ask("ben", "Well?", room=room) == DEFAULT_ANSWER


async def test_a_reply_to_an_older_message_does_not_choose_from_the_one_that_has_its_numbers_now(plain):
    ben = await plain.platform.user("ben")
    async with plain.app(add_echo) as app:
        await offer(plain, app, "tea", to=ben)
        await plain.ask("ben", "Later")
        await offer(plain, app, "jam", to=ben)
        older, _, newer = await plain.platform.shown(ben)
        for replied, chosen in ((older, None), (newer, "/echo jam")):
            assert await app.store.read(choices.command_for, f"telegram:{ben}", 1, replied.id) == chosen


async def test_each_question_begins_with_one_and_nothing_but_whole_messages_is_sent(plain):
    plain.model.script(ASKING, ASKING, Reply("Both are noted, and so on and so on.", pace=0.01))
    async with plain.app():
        asked = await plain.ask("ben", "Paint it")
        assert asked == "Which?\n\n[1] Red\n[2] Blue\nTo choose, reply with the number."
        assert await plain.ask("ben", "2") == asked
        assert (await plain.ask("ben", "1")).startswith("Both are noted")
        texts = await plain.texts("ben")
        assert len(texts) == 3
        assert await plain.platform.previews(await plain.platform.direct_chat("ben")) == texts
    assert plain.query("select answer from questions order by id") == [("Blue",), ("Red",)]


async def test_a_rooms_question_outlasts_other_talk_and_only_its_asker_answers_it(plain):
    room = await plain.room("ben", "cat")
    plain.model.script(ASKING, Reply("Blue it is."))
    async with plain.app():
        await plain.ask("ben", "Paint it", room=room)
        await plain.platform.say("cat", "Nice weather", room=room)
        assert "not yours" in await plain.ask("cat", "1", room=room, mention=False)
        assert await plain.ask("ben", "2", room=room, mention=False) == "Blue it is."


async def test_a_number_for_a_question_that_somebody_else_answered_does_not_answer_the_next(plain):
    ann = await plain.platform.user("ann")
    async with plain.app() as app:
        for question in (71, 72):
            buttons = [("Once", f"/answer {question} 1"), ("Deny", f"/answer {question} 2")]
            copy = OutboxMessage(address=f"telegram:{ann}", text="May I?", buttons=buttons, question=question)
            await app.store.write(outbox.add, copy)
            await until(plain.is_quiet)
            await app.store.write(lambda db: db.execute(update(outbox.outbox).values(buttons=[])))
        assert NUMBERED.findall((await plain.texts("ann"))[-1]) == [("3", "Once"), ("4", "Deny")]


async def test_only_buttons_beyond_the_platforms_most_are_numbered(house, monkeypatch):
    monkeypatch.setattr(TelegramChannel, "most_buttons", 2)
    ben = await house.platform.user("ben")
    async with house.app(add_echo) as app:
        assert await offer(house, app, "a", "b", to=ben) == []
        assert len(await offer(house, app, "c", "d", "e", to=ben)) == 3
        assert await house.ask("ben", "3") == "Chose e"
        assert [shown.buttons for shown in await house.platform.shown(ben)] == [["a", "b"], [], []]


async def test_where_senders_can_be_forged_only_the_admins_get_a_strangers_code(house, monkeypatch):
    monkeypatch.setattr(TelegramChannel, "answers_strangers", False)
    async with house.app():
        await house.platform.say("zoe", "Hello")
        await until(lambda: house.texts("ann"))
        await until(house.is_quiet)
        assert await house.texts("zoe") == []


async def test_where_people_read_late_a_question_waits_longer(house, monkeypatch):
    monkeypatch.setattr(TelegramChannel, "answer_seconds", 86_400)
    house.model.script(ASKING)
    async with house.app():
        await house.ask("ben", "Paint it")
    assert house.query("select round(expires - asked) from questions") == [(86_400,)]


async def test_the_admins_hear_once_of_bounces_from_somebody_who_has_never_written(house):
    async with house.app() as app:
        for _ in range(2):
            await app.channels["telegram"].undelivered("77", "no such mailbox")
        await until(house.is_quiet)
        [alert] = await house.texts("ann")
    assert "telegram:77 could not be delivered: no such mailbox" in alert


@pytest.fixture
def closed(monkeypatch):
    """The chats in which the bot may not write."""
    chats, send = set(), TelegramChannel.send

    async def send_if_open(channel, address, message):
        if address.chat in chats:
            raise MustWriteFirst
        return await send(channel, address, message)

    monkeypatch.setattr(TelegramChannel, "send", send_if_open)
    return chats


async def held(house, app, chat, text):
    message = OutboxMessage(address=f"telegram:{chat}", text=text, bulk=True, scope=1)
    await app.store.write(outbox.add, message)
    await until(lambda: house.query("select 1 from outbox where id = :id and reason != ''", id=message.id))


async def test_a_reminder_waits_until_its_reader_writes_and_is_no_outage(house, closed):
    closed.add(ben := await house.platform.user("ben"))
    async with house.app() as app:
        await held(house, app, ben, "First")
    async with house.app() as app:
        await held(house, app, ben, "Second")
        assert await app.store.read(health.held_up_messages, "telegram") == (0, 0)
        assert await app.store.read(health.waiting_messages, "telegram", time.time() + 1) == 0
        closed.clear()
        house.model.script(Reply("Good morning."))
        await house.ask("ben", "Morning")
        assert [text for text in await house.texts("ben") if text != "Good morning."] == ["First", "Second"]
        assert await house.texts("ann") == []


async def test_the_admins_hear_of_a_reminder_that_has_waited_too_long(house, closed, monkeypatch):
    monkeypatch.setattr(delivery, "LONGEST_HOLD", -1)
    closed.add(ben := await house.platform.user("ben"))
    async with house.app() as app:
        await held(house, app, ben, "Too late")
        [alert] = await until(lambda: house.texts("ann"))
        assert "could not be delivered" in alert and "only after they have written" in alert


async def test_a_reminder_goes_to_its_readers_other_account_but_a_rooms_waits(house, closed):
    room = await house.room("ann")
    async with DiscordServer() as discord:
        house.config["channels"]["discord"] = discord.settings() | {"allow": [await discord.user("ann")]}
        async with house.app() as app:
            await until(lambda: not app.channels["discord"].fault)
            await link(house, discord)
            closed.update((room, ann := await house.platform.user("ann")))
            before = len(await house.texts("ann", on=discord))
            await held(house, app, room, "For the room")
            await app.store.write(
                outbox.add, OutboxMessage(address=f"telegram:{ann}", text="Bins", bulk=True)
            )

            async def arrived():
                return (await house.texts("ann", on=discord))[before:]

            assert await until(arrived) == ["Bins"]
