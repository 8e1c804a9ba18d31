"""Every chat command, given what people might type after it."""

import asyncio
import gc
import logging
import random
import re

import pytest

from bot.gateway.turns import Reply
from memory.reasons import Reason
from tests.support import until

ODD = [
    *("0", "-1", "#1", "1.5", "²", "٣", "9" * 30, "nan", "1e400"),
    *(":", "a:", "telegram:", "telegram:x/", "telegram:~", "%", "_", "*", "../..", "[a](b)", "`", "\\", "😀"),
    *("25:00", "9999-12-31", "every 0s", "in 1h", "x" * 300),
]


def arguments_for(command, chance):
    """Each odd word alone, and some beside the words of the command's usage."""
    keywords = sorted(set(re.findall(r"[a-z]+", command.usage)))
    pairs = [f"{keyword} {odd}" for keyword in keywords for odd in chance.sample(ODD, 3)]
    pairs += [f"{chance.choice(ODD)} {keyword}" for keyword in keywords]
    return ["", *keywords, *ODD, *pairs] if command.usage else ["", chance.choice(ODD)]


async def faults_of(house, app, caplog, texts):
    """Each is answered before the next is sent, or `/stop` and `/runs stop` would end it unrun."""
    faults = {}
    gc.collect()  # or an earlier test's client could log its end in the middle of a command
    await asyncio.sleep(0.1)
    ended = "select 1 from inbox where kind = 'command' and finished is not null"
    latest = "select state, reason from inbox where kind = 'command' order by id desc limit 1"
    for count, text in enumerate(texts, 1):
        caplog.clear()
        await house.platform.say("ann", text)
        await until(lambda count=count: len(house.query(ended)) == count and not app.sessions.running)
        [(state, reason)] = house.query(latest)
        errors = [record.getMessage() for record in caplog.records if record.levelno >= logging.ERROR]
        if state not in ("done", "failed") or Reason.INTERNAL_ERROR.subject_in(reason) or errors:
            faults[text] = state, reason, errors
    return faults


@pytest.mark.slow
async def test_no_argument_makes_a_command_fail_without_naming_the_cause(house, caplog):
    chance = random.Random(3)
    house.config["jobs"] = {"timezone": "UTC"}
    house.config["agent"] = {"answer_seconds": 1}
    house.config["weather"] = {"geocoding_url": "http://127.0.0.1:1"}  # /briefing takes any word for a town
    async with house.app() as app:
        await house.ask("ann", "Hello")
        sent = [
            f"/{command.name} {argument}"
            for command in app.commands.listed()
            for argument in arguments_for(command, chance)
        ]
        assert await faults_of(house, app, caplog, sent) == {}


@pytest.mark.parametrize("step", ["store", "afterwards"])
async def test_a_command_that_crashes_after_its_handler_counts_as_a_fault(house, caplog, step):
    async def crash(call):
        return Reply("Done.", **{step: lambda *_: 1 / 0})

    async with house.app(lambda app: app.commands.add("crash", "", crash)) as app:
        assert list(await faults_of(house, app, caplog, ["/help", "/crash", "/stop"])) == ["/crash"]


async def test_new_starts_a_session_with_the_same_settings_and_resume_goes_back(house):
    async with house.app():
        await house.ask("ann", "/queue interrupt")
        await house.ask("ann", "Hello")
        assert "new session" in await house.ask("ann", "/new")
        assert "stops that work" in await house.ask("ann", "/queue")
        await house.ask("ann", "Hello again")
        assert len(house.model.requests[-1]["messages"]) == 2  # the system prompt, and this message
        assert "back in that session" in await house.ask("ann", "/resume")
        await house.ask("ann", "Hello again")
        assert len(house.model.requests[-1]["messages"]) == 4


async def test_a_private_command_given_in_a_room_is_refused_in_the_direct_chat(house):
    room = await house.room("ann")
    async with house.app():
        assert "answered in our direct chat" in await house.ask("ann", "/block Zed", room=room)
        (refusal,) = await house.texts("ann")
    assert "no such person" in refusal
