import asyncio
import itertools
import sqlite3
import time

import pytest

from adapters.channel import Preview, RateLimited, Unreachable
from adapters.envelope import Address
from adapters.page import Page
from bot.gateway import silence
from memory import outbox, transcripts
from memory.ledger import REPEAT_NOTE
from tests.servers.model import DEFAULT_ANSWER, Reply
from tests.support import until


def failing_sends(app, fault):
    """`fault(message)` may raise in place of the platform."""
    channel = app.channel("telegram")
    send = channel.send

    async def flaky(address, message):
        fault(message)
        return await send(address, message)

    channel.send = flaky


async def test_a_reply_that_could_not_be_sent_arrives_once_after_restarts(house, monkeypatch):
    def refuse(message):
        tries.append(message)
        raise Unreachable("connection refused")

    tries = []
    monkeypatch.setattr("bot.app.STOP_GRACE", 0)
    house.model.script(Reply("A"), Reply("B"))
    async with house.app() as app:
        await house.ask("ben", "one")
        failing_sends(app, refuse)
        await house.platform.say("ben", "two")
        await until(lambda: tries)
    for _ in range(2):
        async with house.app():
            await until(house.is_quiet)
    assert await house.texts("ben") == ["A", "B"]


async def test_a_failing_disk_delays_a_turn_and_its_reply_but_loses_neither(house, monkeypatch):
    def failing(function, times):
        failures = iter(range(times))

        def flaky(*arguments, **options):
            if next(failures, None) is not None:
                raise sqlite3.OperationalError("database or disk is full")
            return function(*arguments, **options)

        return flaky

    monkeypatch.setattr("bot.tasks.back_off", lambda *_: itertools.repeat(0.01))
    monkeypatch.setattr(transcripts, "append", failing(transcripts.append, 1))
    monkeypatch.setattr(outbox, "change", failing(outbox.change, 3))
    async with house.app():
        assert await house.ask("ben", "hello") == DEFAULT_ANSWER


async def test_a_send_of_unknown_outcome_is_repeated_once_and_marked(house):
    async with house.app():
        await house.platform.lose_next_response()
        await house.ask("ben", "hello")
    assert await house.texts("ben") == [DEFAULT_ANSWER, f"{DEFAULT_ANSWER}\n\n{REPEAT_NOTE}"]


async def test_a_rate_limit_on_the_second_page_resumes_from_that_page(house):
    def limit_once(message):
        times.append(time.monotonic())
        if len(times) == 2:
            raise RateLimited(0.3)

    times, words = [], [f"word{number}" for number in range(1600)]
    house.model.script(Reply(" ".join(words)))
    async with house.app() as app:
        failing_sends(app, limit_once)
        assert (await house.ask("ben", "hello")).split() == words
    assert len(await house.texts("ben")) == 4
    assert times[2] - times[1] >= 0.3


async def test_a_rate_limited_preview_holds_everything_back_and_ends_in_one_answer(house):
    room = await house.room("ben")
    house.model.script(Reply("one two three four five six", stall=(release := asyncio.Event())))
    async with house.app():
        await house.platform.say("ben", "count", room=room, mention=True)
        await until(lambda: house.texts(room=room))
        await house.platform.rate_limit(2)
        await house.platform.say("ben", "/status", room=room)
        release.set()
        await until(lambda: len(house.query("select 1 from outbox where state = 'sent'")) == 2)
    assert (await house.texts(room=room))[0] == "one two three four five six"
    assert house.platform.violations == []


@pytest.mark.parametrize("marker", ["[SILENT]", "NO_REPLY.", "[silent"])
async def test_no_piece_of_a_silence_marker_is_ever_shown(house, marker):
    pieces = [marker[start : start + 2] for start in range(0, len(marker), 2)]
    events = [{"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in pieces]
    events += [{"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}, b"data: [DONE]\n\n"]
    house.model.script(Reply(events=events, pace=0.02))
    async with house.app():
        await house.platform.say("ben", "thanks")
        await until(lambda: house.query("select 1 from inbox where state = 'done'"))
    assert await house.platform.previews(await house.platform.direct_chat("ben")) == []


@pytest.mark.parametrize(
    ("text", "silent"),
    [
        ("SILENT]", True),
        ("[SILENT] nothing new today", True),
        ("Checked everything.\nNO_REPLY", True),
        ("All fine. HEARTBEAT_OK", True),
        ("HEARTBEAT_OK " + "but the disk is full. " * 20, False),
        ("The log says [SILENT] twice, which is a fault.", False),
        ("Silent films are on tonight.", False),
    ],
)
def test_a_scheduled_report_is_silent_only_when_the_marker_is_its_point(text, silent):
    assert silence.is_silent_report(text) is silent


@pytest.mark.parametrize("ending", [Reply("[SILENT]"), Reply(status=400), Reply("Fine.")])
async def test_typing_ends_with_the_turn(house, ending):
    typed, thinking = [], asyncio.Event()

    async def think(body):
        await thinking.wait()
        return ending

    async def typing(address):
        typed.append(asyncio.current_task())

    house.model.respond = think
    async with house.app() as app:
        app.channel("telegram").typing = typing
        await house.platform.say("ben", "hello")
        await until(lambda: typed)
        thinking.set()
        await until(lambda: house.query("select 1 from inbox where finished is not null"))
        assert typed[0].done()


async def test_a_secret_that_the_model_repeats_reaches_neither_chat_nor_log(house):
    token = house.config["channels"]["telegram"]["token"]
    house.model.script(
        Reply(f"The token is {token} and that is all.", pace=0.01), Reply(status=401, error=token)
    )
    async with house.serve():
        assert await house.ask("ann", "token?") == "The token is [redacted] and that is all."
        await house.platform.drop_connection()
        await house.ask("ann", "again")
        await house.ask("ann", "/status")
    shown = await house.platform.previews(await house.platform.direct_chat("ann"))
    assert token.partition(":")[2] not in house.log + "".join(shown)


async def test_a_preview_gives_way_to_a_reply_that_is_only_a_file(house):
    room = await house.room("ben")
    (house.home / "paper.txt").write_bytes(b"on paper")
    async with house.app() as app:
        address = Address("telegram", room)
        standing = await app.channel("telegram").preview(address, Preview(key="k", page=Page("Working")))
        letter = outbox.OutboxMessage(address=str(address), text="", file="paper.txt", replaces=standing)
        await app.store.write(outbox.add, letter)
        await until(house.is_quiet)
    assert [shown.files for shown in await house.platform.shown(room)] == [{"paper.txt": b"on paper"}]


async def test_a_first_preview_that_got_no_answer_makes_the_reply_a_marked_repeat(house):
    room = await house.room("ben")
    house.model.script(Reply("one two three", stall=(release := asyncio.Event())))
    async with house.app():
        await house.platform.lose_next_response()
        await house.platform.say("ben", "count", room=room, mention=True)
        await until(lambda: house.texts(room=room))
        release.set()
        await until(house.is_quiet)
    assert (await house.texts(room=room))[1:] == [f"one two three\n\n{REPEAT_NOTE}"]


async def test_a_first_preview_that_was_turned_away_casts_no_doubt_on_the_reply(house):
    room = await house.room("ben")
    house.model.script(Reply("one two three", stall=(release := asyncio.Event())))
    house.platform.faults["sendmessage"] = [503]
    async with house.app():
        await house.platform.say("ben", "count", room=room, mention=True)
        await until(lambda: not house.platform.faults["sendmessage"])
        release.set()
        await until(house.is_quiet)
    assert await house.texts(room=room) == ["one two three"]
