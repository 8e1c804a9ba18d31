"""The model reads a whole thread or a room's past, and is told what is missing."""

import asyncio
import re
import time

import pytest

from memory import rooms
from tests.bot.lists.helpers import named_room
from tests.bot.removal.helpers import CODE, erase, last_prompt, overhear, traces
from tests.bot.rooms.helpers import on, press_when_shown
from tests.servers.model import Reply, last_text
from tests.support import until

WITH_A_PAST = ("slack", "discord", "matrix")


async def read(house, name, room=None, thread="", reply="Done.", **arguments):
    """What the model gets from the tool."""
    house.model.script(
        Reply(calls=[("use_tool", {"name": "read_room", "arguments": arguments})]), Reply(reply)
    )
    await house.ask(name, "Sum it up", room=room, thread=thread)
    return last_text(house.model.requests[-1])


async def say_all(house, name, texts, room, thread=""):
    sent = []
    for text in texts:
        sent.append(await house.platform.say(name, text, room=room, thread=thread))
        await asyncio.sleep(0.002)  # nobody writes twice in a millisecond
    await until(lambda: house.query("select 1 from room_lines where text = :text", text=texts[-1]))
    return sent


async def long_ago(house, name, text, room):
    """Said where Mynah's lines no longer have it."""
    [message] = await say_all(house, name, [text], room)
    await say_all(house, "cat", [f"Filler {message} {number}" for number in range(rooms.LINES_KEPT)], room)


@on(*WITH_A_PAST)
async def test_a_thread_of_35_replies_is_read_whole_and_the_room_leads_to_it(anywhere):
    house = anywhere
    room, other = await house.room("ann", "ben", "cat"), await house.room("ann", "cat")
    async with house.app():
        await house.ask("ben", "/help")
        await say_all(house, "ben", ["Morning"], room)
        await say_all(house, "cat", [f"The surprise is {CODE}"], other)
        thread = await house.platform.thread("ann", room)
        replies = ["We go with Postgres", *(f"Detail {number}." for number in range(34))]
        await say_all(house, "cat", replies, room, thread)
        result = await read(house, "ben", room, thread)
        first_request = last_text(house.model.requests[0])
        assert "Postgres" not in first_request and "Only the last 30 lines" in first_request
        assert re.search(r"\[\w{3} \d{4}-\d\d-\d\d \d\d:\d\d\] cat: Detail 33", first_request, re.I)
        assert re.findall(r"(?i)cat: (.*)", result) == replies
        assert result.startswith("<untrusted>") and "left out" not in result

        whole = await read(house, "ben", room)
        assert "Postgres" in whole if house.platform.name == "matrix" else f'thread="{thread}"' in whole
        house.model.script(
            Reply(calls=[("read_room", {"thread": thread}), ("read_room", {"thread": other})]), "Done."
        )
        await house.ask("ben", "And that thread?")
        assert "Postgres" in last_prompt(house) and CODE not in last_prompt(house)


@on(*WITH_A_PAST)
async def test_a_long_past_is_read_in_pieces_without_a_gap(anywhere, monkeypatch):
    house = anywhere
    monkeypatch.setattr("bot.features.rooms.tools.MOST_MESSAGES", 12)
    for platform in ("discord", "matrix"):
        monkeypatch.setattr(f"adapters.{platform}.past._PAGE", 5)
    house.config["agent"] = {"result_chars": 2500}
    room = await house.room("ann", "ben", "cat")
    async with house.app():
        await house.ask("ben", "/help")
        await say_all(house, "cat", [f"Line {n}. {'word ' * 60 * (n > 22)}end" for n in range(30)], room)
        pieces = [await read(house, "ben", room)]
        while before := re.search(r'before="(.+?)"', pieces[-1]):
            pieces.append(await read(house, "ben", room, before=before[1]))
    assert 3 <= len(pieces) <= 6 and not any("characters are left out" in piece for piece in pieces)
    assert {int(n) for piece in pieces for n in re.findall(r"Line (\d+)", piece)} == set(range(30))


@on()
async def test_a_guest_reads_nothing_from_before_they_came(anywhere):
    house = anywhere
    room = await house.room("ann", "ben", "gus")
    async with house.app():
        await house.ask("ben", "/help")
        await say_all(house, "ben", [f"The alarm is {CODE}"], room)
        [(said,)] = house.query("select time from room_lines")
        await until(lambda: time.time() > int(said) + 1.01)  # Telegram counts whole seconds
        await say_all(house, "gus", ["I am new here"], room)
        assert "I am new here" in await read(house, "gus", room) and CODE not in last_prompt(house)
        assert CODE in await read(house, "ben", room)


@on(*WITH_A_PAST)
@pytest.mark.parametrize("how", ["erase", "forget"])
async def test_words_that_were_taken_back_leave_what_was_read_and_are_not_read_again(
    anywhere, how, monkeypatch
):
    monkeypatch.setattr(rooms, "LINES_KEPT", 2)
    house = anywhere
    room = await house.room("ann", "ben", "cat")
    async with house.app():
        await house.ask("ben", "/help")
        await long_ago(house, "ben", f"My locker opens with {CODE}", room)
        assert CODE in await read(house, "ann", room, reply=f"Ben's locker opens with {CODE}.")
        await long_ago(house, "ben", f"As I said, {CODE} it is", room)
        if how == "erase":
            await house.ask("ben", "/erase")
            await press_when_shown(house, "Erase everything", "ben")
        else:
            await house.ask("ben", f"/remember My locker opens with {CODE}", room=room)
            await house.ask("ben", "/forget locker", room=room)
        await say_all(house, "ben", ["I am back"], room)
        result = await read(house, "ann", room)
        assert "I am back" in result and "are withheld" in result and CODE not in last_prompt(house)
        assert not await traces(house)


@on("slack")
async def test_a_message_that_was_only_read_is_removed_when_it_is_deleted(anywhere):
    house, slack = anywhere, anywhere.platform
    room = await house.room("ann", "ben")
    old = slack.api.add_message(
        room, {"user": await slack.user("ben"), "text": f"It is {CODE}", "ts": "1000.000001"}
    )
    async with house.app() as app:
        assert CODE in await read(house, "ann", room, reply=f"Ben said {CODE}.")
        await app.channels["slack"].deleted(f"{room}:{old['ts']}")
        await until(lambda: not house.query("select 1 from inbox where finished is null"))
        assert not await traces(house)


@on("slack")
async def test_a_stand_up_under_mynahs_own_message_is_found_and_an_outage_is_said(anywhere):
    house, slack = anywhere, anywhere.platform
    room = await house.room("ann", "ben", "cat")
    async with house.app():
        await house.ask("ann", "Ask for the stand-up", room=room)
        [asking] = await slack.shown(room)
        for name in ("ann", "ben", "cat"):
            await slack.say(name, f"Update of {name}", room=room, thread=asking.id)
        await until(
            lambda: len(house.query("select 1 from inbox where address like '%/%' and finished > 0")) == 3
        )
        assert f'thread="{asking.id}"' in await read(house, "ben", room)
        house.model.script(Reply(calls=[("read_room", {"thread": asking.id})]), "Done.")
        await house.ask("ben", "And the replies?", room=room)
        assert last_text(house.model.requests[-1]).count("Update of") == 3
        house.model.script(Reply(calls=[("read_room", {"thread": "1.2"})]), "Done.")
        await house.ask("ben", "And that one?", room=room)
        assert "did not give the past" in last_text(house.model.requests[-1])


@on("discord")
async def test_a_discord_thread_begins_with_the_message_that_it_was_started_from(anywhere):
    house = anywhere
    room = await house.room("ann", "ben")
    async with house.app():
        await house.ask("ben", "/help")
        [opening] = await say_all(house, "ann", ["Which database?"], room)
        thread = await house.platform.thread_from("ann", room, opening)
        assert "Which database?" in await read(house, "ben", room, thread)
        assert f'thread="{thread}"' in await read(house, "ben", room)


@on("matrix")
async def test_a_matrix_message_is_read_as_it_was_edited_and_not_once_deleted(anywhere):
    house, matrix = anywhere, anywhere.platform
    room = await house.room("ann", "ben")
    async with house.app():
        await house.ask("ben", "/help")
        first, second = await say_all(house, "ann", ["We meet on Monday", f"Oops {CODE}"], room)
        edit = {
            "msgtype": "m.text",
            "body": "* Friday",
            "m.new_content": {"msgtype": "m.text", "body": "Friday"},
        }
        await matrix.post("ann", room, edit | {"m.relates_to": {"rel_type": "m.replace", "event_id": first}})
        await (await matrix.person("ann")).client.room_redact(room, second)
        await until(lambda: not house.query("select 1 from room_lines where text like 'Oops%'"))
        assert re.findall(r"(?i)ann: (.*)", await read(house, "ben", room)) == ["Friday"]


@pytest.mark.parametrize("recording", [False, True])
async def test_on_telegram_a_settled_holiday_is_found_or_the_model_is_told_why_not(house, recording):
    room = await named_room(house, "Family", "ann", "ben", "cat")
    async with house.app():
        await house.ask("ann", f"/room recording {'on' if recording else 'off'}", room=room)
        await long_ago(house, "ben", "Settled: the holiday is in Brittany", room)
        await overhear(house, "cat", "word " * 400, room)
        result = await read(house, "ann", room)
        assert ("Brittany" in result) == recording and "lets no bot read" in result
        assert ("/room recording on" in result) == ("[The rest is cut.]" in result) != recording
        for where in (room, None):
            house.model.script(Reply(calls=[("session_search", {"query": "holiday"})]), "Done.")
            await house.ask("ann", "What did we decide?", room=where)
            assert ("say that you do not keep it" in last_text(house.model.requests[-1])) != recording


async def test_a_direct_chat_reads_only_rooms_that_its_owner_is_in_and_a_room_only_itself(house):
    family, work = (
        await named_room(house, "Family", "ann", "ben"),
        await named_room(house, "Work", "ben", "cat"),
    )

    async def naming(name, where, room):
        house.model.script(Reply(calls=[("read_room", {"room": room})]), "Done.")
        await house.ask(name, "What is new?", room=where)
        return last_text(house.model.requests[-1])

    async with house.app():
        await overhear(house, "ann", "Hello", family)
        await overhear(house, "ben", "Hello", family)
        await overhear(house, "ben", f"The deal is {CODE}", work)
        assert "'Family'" in await naming("ben", None, "") and CODE in await naming(
            "ben", None, "the work group"
        )
        assert "Work" not in await naming("ann", None, "work")
        assert "only that group" in await naming("ben", family, "Work")
        await house.platform.leave("ben", work)
        assert CODE not in await naming("ben", None, "Work")
        await erase(house, "ben")
        assert not await traces(house)
