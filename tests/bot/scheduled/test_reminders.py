import pytest

from bot.features.jobs.reminders import naming
from memory.work.jobs import Job
from tests.bot.scheduled.helpers import fall_due
from tests.servers.model import Reply, last_text


@pytest.fixture(autouse=True)
def in_berlin(request):
    if "house" in request.fixturenames:
        request.getfixturevalue("house").config["jobs"] = {"timezone": "Europe/Berlin"}


async def calling(house, who, said, tool, room=None, **arguments):
    house.model.script(Reply(calls=[(tool, arguments)]))
    return await house.ask(who, said, room=room)


def be_small(app):
    async def small(context):
        context.small_model = True

    app.agent.hooks.add("before_agent_reply", lambda context, text: small(context))


async def test_a_reminder_is_set_changed_and_cancelled_with_one_call_and_one_message_each(house):
    async with house.app():
        said = "Remind me to call mum tomorrow at 5pm"
        told = await calling(house, "ben", said, "set_reminder", text="call mum", when="tomorrow at 5pm")
        assert told.startswith("✅ Reminder 1: call mum · once") and "17:00" in told
        told = await calling(
            house, "ben", "Move it to friday 6pm", "change_reminder", reminder="it", when="friday 6pm"
        )
        assert told.startswith("✅ Reminder 1: call mum · once, on Fri") and "18:00" in told
        told = await calling(house, "ben", "Cancel the one about mum", "cancel_reminder", reminder="mum")
        assert told == "Reminder 1 is deleted: call mum"
    assert len(house.model.requests) == len(await house.texts("ben")) == 3


@pytest.mark.parametrize("to", ["me", "Ben", "mich", "我", "mum", "Cat", "tomorrow", "user"])
async def test_a_small_models_stray_recipient_and_half_a_time_do_no_harm(house, to):
    async with house.app(be_small):
        await house.ask("cat", "/jobs")
        said = "Remind me to call mum and Cat every monday at 7pm"
        told = await calling(house, "ben", said, "set_reminder", text="call mum", when="monday", to=to)
    assert "at 19:00 on Monday" in told
    assert house.query("select count(*) from jobs where origin = address") == [(1,)]


async def test_the_person_is_asked_for_a_missing_time_and_zone_and_their_answers_complete_the_reminder(house):
    del house.config["jobs"]
    async with house.app(be_small):
        told = await calling(
            house, "ben", "Remind me to call mum", "set_reminder", text="call mum", when="9:00"
        )
        assert told == "When should I remind you?"
        assert "Which time zone" in await house.ask("ben", "tomorrow at 5pm")
        assert "17:00 JST" in await house.ask("ben", "Tokyo")
    assert len(house.model.requests) == 1


async def test_an_unclear_name_gives_the_candidates(house):
    async with house.app():
        await house.ask("ben", "/remind in 1h call mum")
        await house.ask("ben", "/remind in 2h call dad")
        await calling(house, "ben", "Cancel the call", "cancel_reminder", reminder="call")
        assert all(name in last_text(house.model.requests[-1]) for name in ("1: call mum", "2: call dad"))
    async with house.app(be_small):
        told = await calling(house, "ben", "Cancel the gym reminder", "cancel_reminder", reminder="1")
        assert "Which reminder" in told and "2: call dad" in told
        assert await house.ask("ben", "dad") == "Reminder 2 is deleted: call dad"


async def test_it_is_the_reminder_that_was_sent_last(house):
    async with house.app(be_small) as app:
        await house.ask("ben", "/remind in 1h tea")
        await house.ask("ben", "/remind in 2h movie night")
        await fall_due(app, 1)
        told = await calling(
            house, "ben", "Move it to 23:00", "change_reminder", reminder="2", text="Move it"
        )
    assert told.startswith("✅ Reminder 1: tea") and "23:00" in told


TEXTS = ["call mum", "Zahnarzttermin absagen", "позвонить маме", "给妈妈打电话", "吃药", "water the plants"]


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("#2", [2]),
        ("reminder 6", [6]),
        ("the calling mum one", [1]),
        ("Zahnarzt", [2]),
        ("напоминание про маму", [3]),
        ("取消吃药的提醒", [5]),
        ("妈妈", [4]),
        ("plant watering", [6]),
        ("call dad", []),
        ("给爸爸打电话", []),
        ("9", []),
    ],
)
def test_a_reminder_is_named_by_its_number_or_its_words(name, numbers):
    jobs = [
        Job(id=n, text=text, scope=1, author=1, kind="message", schedule="")
        for n, text in enumerate(TEXTS, 1)
    ]
    assert [job.id for job in naming.named(name, jobs)] == numbers
