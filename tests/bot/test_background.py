"""Long work gives way to the messages behind it."""

import asyncio
import json

import pytest

from agent.tools.base import tool
from tests.agent.test_approvals import Risky
from tests.servers.model import Reply, last_text, text_of
from tests.support import until

MOVED = "in the background"
SECRET = "kq7391z"


class Research:
    """A tool with side effects that takes as long as the test likes, and a model that uses it."""

    def __init__(self, house, *then):
        self.house = house
        self.release = asyncio.Event()
        self.runs = 0
        self.then = list(then)  # the work's further steps
        self.meanwhile = []  # the chat's next replies
        house.config["chat"] = {"background_seconds": 1}
        house.model.respond = self.respond

    def install(self, app):
        @tool("write")
        async def dig(context, topic: str) -> str:
            """Dig."""
            self.runs += 1
            await self.release.wait()
            return "dug up"

        app.agent.toolbox.add(dig)

    def respond(self, body):
        if "Research" in last_text(body).rpartition("\n")[2]:
            return Reply(calls=[("dig", {"topic": "ferries"})])
        if any(
            message["role"] == "tool" and message.get("tool_call_id") in digs(body)
            for message in body["messages"]
        ):
            return self.then.pop(0) if self.then else "The ferry is cheapest."
        return self.meanwhile.pop(0) if self.meanwhile else "36"

    async def begin(self, name="ben", asker=None, room=None, text="Research ferries"):
        house, before = self.house, self.runs
        await house.platform.say(name, text, room=room, mention=bool(room))
        await until(lambda: self.runs > before)
        await self.say("What is 15% of 240?", "36", asker or name, room)

    async def say(self, text, expected, name="ben", room=None):
        before = len(await self.house.texts(name, room=room))
        await self.house.platform.say(name, text, room=room, mention=bool(room) and text[0] != "/")
        await self.sees(expected, name, room, before)

    async def sees(self, expected, name="ben", room=None, after=0):
        async def shown():
            return any(expected in text for text in (await self.house.texts(name, room=room))[after:])

        await until(shown)

    async def finish(self, room=None):
        self.release.set()
        await self.sees("The ferry is cheapest.", room=room)
        await until(self.house.is_quiet)


def digs(body):
    calls = (call for message in body["messages"] for call in message.get("tool_calls", ()))
    return [call["id"] for call in calls if call["function"]["name"] == "dig"]


def last_request(house):
    return "\n".join(map(text_of, house.model.requests[-1]["messages"]))


async def test_the_chat_is_answered_meanwhile_and_the_result_joins_it(house):
    work = Research(house)
    async with house.app(work.install):
        await house.ask("ben", "We live in Oslo")
        await work.begin()
        assert "Background work" in last_request(house) and "dig (1)" in last_request(house)
        await work.finish()
        assert "Oslo" in last_request(house) and "15%" not in last_request(house)
        await house.ask("ben", "Why?")
    assert "Research ferries" in last_request(house) and "The ferry is cheapest." in last_request(house)
    assert "dug up" not in last_request(house) and work.runs == 1
    _, moved, *rest = await house.texts("ben")
    assert MOVED in moved and rest == ["36", "The ferry is cheapest.", "36"]


async def test_a_turn_that_keeps_nobody_waiting_stays_in_its_chat(house):
    work = Research(house)
    async with house.app(work.install):
        await house.platform.say("ben", "Research ferries")
        await asyncio.sleep(1.6)
        await work.finish()
    assert await house.texts("ben") == ["The ferry is cheapest."]


async def test_in_a_room_it_gives_way_to_others_who_cannot_steer_or_stop_it(house):
    room = await house.room("ben", "cat")
    work = Research(house)
    async with house.app(work.install):
        await work.say("/queue queue", "waits for its own turn", room=room)
        await work.begin(asker="cat", room=room)
        await work.say("/stop", "Only its sender", "cat", room)
        work.meanwhile = [Reply(calls=[("stop_work", {})]), "I cannot."]
        await work.say("Stop that", "I cannot.", "cat", room)
        await work.finish(room)


@pytest.mark.parametrize("how", ["/stop", "/undo", "Stop the work"])
async def test_it_can_be_ended(house, how):
    work = Research(house)
    async with house.app(work.install) as app:
        await work.begin(text=f"Research ferries {SECRET}")
        if how == "/undo":
            await work.say(how, "taken back")  # the sum
        work.meanwhile = [Reply(calls=[("stop_work", {})]), "Stopped."]
        await house.ask("ben", how)
        await until(lambda: not app.sessions.running)
        await house.ask("ben", "Hello")
    assert house.query("select count(*) from inbox where state = 'stopped'") == [(1,)]
    assert (SECRET in last_request(house)) == (how != "/undo")


@pytest.mark.parametrize("too_late", [False, True])
async def test_a_change_of_mind_reaches_the_work_in_the_senders_own_words(house, too_late):
    last_step = asyncio.Event()
    work = Research(house, Reply("The ferry is cheapest.", stall=last_step))
    async with house.app(work.install):
        await work.begin()
        if too_late:
            work.release.set()
            await until(lambda: not work.then)
        work.meanwhile = [Reply(calls=[("steer_work", {})]), "I have passed it on."]
        await work.say("Only from Bergen", "passed")
        last_step.set()
        await work.finish()
        if too_late:
            await work.sees("ended before your last message")
        else:
            assert last_request(house).endswith("Only from Bergen") and "dug up" in last_request(house)


async def test_its_questions_are_answered_in_the_chat(house):
    risky = Risky()
    which = Reply(calls=[("clarify", {"question": "From where?"})])
    work = Research(house, which, Reply(calls=[("risky", {"what": "this"})]))
    async with house.app(lambda app: (work.install(app), risky(app))):
        await work.begin()
        work.release.set()
        await work.sees("From where?")
        await work.say("Bergen", "passed")
        await until(lambda: len(house.query("select 1 from questions")) == 2)
        assert "Bergen" in last_request(house)
        await work.say("And 10% of 360?", "36")
        await work.say("yes", "36")  # it follows the sum, so it approves nothing
        question = next(
            m for m in await house.platform.shown(await house.platform.direct_chat("ben")) if m.buttons
        )
        await house.platform.press("ben", await house.platform.direct_chat("ben"), question.id, "Once")
        await work.finish()
    assert house.query("select answer from questions order by id") == [("Bergen",), ("Once",)]


@pytest.mark.slow
async def test_it_goes_on_after_a_restart_and_a_new_session(house):
    work = Research(house)
    async with house.app(work.install):
        await house.ask("ben", "We live in Oslo")
        await work.begin()
        await work.say("/new", "new session")
    async with house.app(work.install):
        await work.sees("The ferry is cheapest.")
        assert "Oslo" in last_request(house) and work.runs == 1
        await house.ask("ben", "Why?")
    assert "The ferry is cheapest." in last_request(house) and "Oslo" not in last_request(house)


async def test_erasure_ends_it_and_leaves_no_copy(house):
    room = await house.room("ben", "cat")
    work = Research(house)
    async with house.app(work.install) as app:
        await work.begin(asker="cat", room=room, text=f"Research ferries {SECRET}")
        assert SECRET in last_request(house)
        await work.say("/erase", "rase")
        chat = await house.platform.direct_chat("ben")
        asked = (await house.platform.shown(chat))[-1]
        await house.platform.press("ben", chat, asked.id, "Erase everything")
        await work.sees("erased")
        await until(lambda: not app.sessions.running)
    assert SECRET not in json.dumps(house.query("select text, detail from messages"), default=str)
