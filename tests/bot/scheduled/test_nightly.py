import time

import pytest
from sqlalchemy import update

from agent.tools.base import ToolError, tool
from memory.work.todos import todos
from tests.bot.scheduled.helpers import fall_due, queue_night, settle
from tests.servers.model import Reply, last_text


@tool("read")
async def bus_times(context, stop: str, key: str = "") -> str:
    """When the next bus comes."""
    raise ToolError(f"No stop is called {stop!r} (asked with test-model-key)")


async def pass_a_night(house, app):
    await queue_night(app, time.time() + len(house.model.requests))
    await settle(app)
    for (job,) in house.query("select id from jobs where kind = 'notice' and state = 'active'"):
        await fall_due(app, job)


async def test_a_nights_failures_become_a_lesson_and_a_report_for_their_scope_alone(house):
    async def fail(stop):
        house.model.script(Reply(calls=[("bus_times", {"stop": stop, "key": "hunter2"})]), Reply("Sorry."))
        await house.ask("ben", "When is the bus?")

    lesson = "bus_times takes a stop's number, not its name."
    async with house.app(lambda app: app.agent.toolbox.add(bus_times)) as app:
        await fail("High Street")
        await fail("Station")
        house.model.script(
            Reply(f"CAUSE 1: A name was given.\nLESSON 1: {lesson}\nPERSON 1: Tell me your stop.")
        )
        await pass_a_night(house, app)
        studied = last_text(house.model.requests[-1])
        assert (
            "bus_times failed 2 times" in studied and "hunter2" not in studied and "model-key" not in studied
        )
        assert await house.texts("ben") == ["Sorry.", "Sorry."]
        [request] = await house.texts("ann")
        assert "bus_times failed in a way that I cannot mend" in request and "your stop" not in request
        report = await house.ask("ben", "/reflection")
        assert f"Noted for next time: {lesson}" in report and "Needs you: Tell me your stop." in report

        await pass_a_night(house, app)
        assert len(house.model.requests) == 5

        await house.ask("ben", "/new")
        await fail("Market")
        assert any(lesson in (message["content"] or "") for message in house.model.requests[-1]["messages"])
        await pass_a_night(house, app)
        assert "recurring (2 more in the past week)" in await house.ask("ben", "/reflection")
        assert "There is no report" in await house.ask("ann", "/reflection")


async def test_a_rooms_report_holds_nothing_that_an_admins_tool_said(house):
    @tool("read", role="admin")
    async def payroll(context) -> str:
        """Salaries."""
        raise ToolError("Cat's 5100 is overdue")

    room = await house.room("ann", "ben")
    async with house.app(lambda app: app.agent.toolbox.add(payroll)) as app:
        house.model.script(Reply(calls=[("payroll", {})]), Reply("Sorry."))
        await house.ask("ann", "Look it up", room=room)
        await pass_a_night(house, app)
        assert "There is no report" in await house.ask("ben", "/reflection", room=room)


@tool("read")
async def write_letter(context, about: str) -> str:
    """Write a letter."""
    raise ToolError(f"Could not write about {about}: No module named 'docx'")


@pytest.mark.parametrize(
    ("who", "advice", "told"),
    [
        ("ben", "Install python-docx", "write_letter failed because python-docx is missing."),
        ("ben", "Set LETTER_API_KEY.", "write_letter failed because LETTER_API_KEY is not set."),
        ("ben", "Install python-docx, so that he can write of leaving", "in a way that I cannot mend"),
        ("ben", "Install resigning", "in a way that I cannot mend"),
        ("ann", "Install python-docx for the letter", "Needs you: Install python-docx for the letter"),
    ],
)
async def test_what_needs_an_admin_goes_to_the_admins_without_other_peoples_words(house, who, advice, told):
    house.model.script(
        Reply(calls=[("write_letter", {"about": "resigning"})]), "Sorry.", f"PERSON 1: {advice}"
    )
    async with house.app(lambda app: app.agent.toolbox.add(write_letter)) as app:
        await house.ask(who, "A letter about Resigning, please")
        await pass_a_night(house, app)
        request = (await house.texts("ann"))[-1]
        assert told in request
        assert who == "ann" or not any(word in request for word in ("resigning", "leaving", "Ben"))
        assert await house.texts("ben") == ["Sorry."] * (who == "ben")


@pytest.mark.parametrize("who", ["ann", "ben"])
async def test_a_finished_todo_is_closed_and_only_an_admin_is_told_unasked(house, who):
    house.model.script(
        Reply(calls=[("todo", {"add": ["paint the fence", "renew passport"]})]), Reply("Noted.")
    )
    async with house.app() as app:
        await house.ask(who, "Two things for my list")
        # Telegram dates a message to the second, so the list must be older than that.
        await app.store.write(lambda db: db.execute(update(todos).values(created=time.time() - 5)))
        await house.ask("cat", "I renewed my passport")
        await house.ask(who, "I painted the fence this morning")
        house.model.script(Reply('{"finished": [{"item": 1, "evidence": 1}, {"item": 2, "evidence": 1}]}'))
        await pass_a_night(house, app)
        assert "passport" not in last_text(house.model.requests[-1])
        last = (await house.texts(who))[-1]
        assert ("I closed these to-do items" in last and "the fence this morning" in last) == (who == "ann")
        assert "looked finished: paint the fence (#1)" in await house.ask(who, "/list")
        calls = len(house.model.requests)
        await pass_a_night(house, app)
        assert len(house.model.requests) == calls
        assert house.query("select state from todos order by id") == [("judged",), ("open",)]
        await house.ask(who, "/list undo fence")
        assert "looked finished" not in await house.ask(who, "/list")
    assert house.query("select state from todos order by id") == [("open",), ("open",)]
