"""What the chat shows around a question. `tests/adapters/test_conformance.py` has it on every platform."""

import asyncio

import pytest

from agent.tools.base import Result, tool
from bot.gateway.asking import Asker
from tests.agent.test_approvals import Risky
from tests.servers.model import DEFAULT_ANSWER, Reply, last_text
from tests.support import until

WHICH = [("clarify", {"question": "Which?", "options": ["Short", "Long"]})]
RISKY = [("risky", {"what": "this"})]


async def chat(house, name, room=None):
    return await house.platform.shown(room or await house.platform.direct_chat(name))


async def press(house, name, question, label):
    """Returns the chat's last message, once the press has had its effect."""
    count = "select 1 from inbox where source_id like 'press:%' and finished is not null"
    before = len(house.query(count))
    await house.platform.press(name, await house.platform.direct_chat(name), question.id, label)
    await until(lambda: len(house.query(count)) > before and house.is_quiet())
    return (await house.texts(name))[-1]


@pytest.mark.parametrize("in_a_room", [False, True])
async def test_text_before_a_question_stands_above_it_once_through_a_restart(house, in_a_room):
    room = await house.room("ben") if in_a_room else None
    house.model.script(Reply("Two drafts, as you asked.", calls=WHICH, pace=0.02), Reply("Long it is."))
    async with house.app():
        await house.platform.say("ben", "Write to Cat", room=room, mention=in_a_room)
        await until(lambda: house.query("select 1 from questions") and house.is_quiet())
    async with house.app():
        await house.ask("ben", "2", room=room)
    assert await house.texts("ben", room=room) == [
        "Two drafts, as you asked.",
        "Which?\n\n✓ Long",
        "Long it is.",
    ]


async def test_a_crash_between_the_text_and_its_question_repeats_neither(house, monkeypatch):
    house.model.script(Reply("Two drafts.", calls=WHICH))
    reached = asyncio.Event()

    async def hang(self, run, question, history):
        await run.send_so_far(history)
        reached.set()
        await asyncio.Event().wait()

    with monkeypatch.context() as patch:
        patch.setattr(Asker, "ask", hang)
        async with house.app() as app:
            await house.platform.say("ben", "Write to Cat")
            await reached.wait()
            await app.sessions.stop(0)
    async with house.app():
        await until(lambda: house.query("select 1 from questions") and house.is_quiet())
    assert await house.texts("ben") == ["Two drafts.", "Which?"]


async def test_text_before_a_tools_confirmation_stands_above_it_once(house):
    @tool("write")
    async def water(context):
        return Result("Watered.", confirms=True)

    house.model.script(Reply("The roses first.", calls=[("water", {})]), Reply("They like sun."))
    async with house.app(lambda app: app.agent.toolbox.add(water)):
        await house.ask("ben", "Water the roses. Then tell me where in a garden they grow best.")
    assert await house.texts("ben") == ["The roses first.", "Watered.", "They like sun."]


async def test_a_second_press_names_the_answer_and_runs_nothing_again(house):
    house.model.script(Reply(calls=RISKY))
    async with house.app(risky := Risky()):
        await house.ask("ben", "go")
        (question,) = await chat(house, "ben")
        assert await press(house, "ben", question, "Once") == DEFAULT_ANSWER
        assert (await press(house, "ben", question, "Deny")).endswith("changed nothing. The answer: Once")
        assert "not yours" in await house.ask("cat", "/answer 1 1")
        assert "no longer have" in await house.ask("ben", "/answer 99 1")
    closed = (await chat(house, "ben"))[0]
    assert (closed.text, closed.buttons, risky.ran) == (f"{question.text}\n\n✓ Once", [], ["this"])


@pytest.mark.parametrize(
    ("typed", "outcome", "second_press"),
    [
        ("yes", "✓ Once", "The answer: Once"),
        ("/deny", "✗ Deny", "The answer: Deny"),
        ("/stop", "Stopped before an answer came.", "was stopped before an answer came, so nothing was run"),
        ("", "No answer came in time.", "expired before an answer came, so nothing was run"),
    ],
)
async def test_buttons_go_however_the_question_ends(house, typed, outcome, second_press):
    house.config["agent"] = {"answer_seconds": 1800 if typed else 1}
    house.model.script(Reply(calls=RISKY))
    async with house.app(risky := Risky()):
        await house.ask("ben", "go")
        if typed:
            await house.platform.say("ben", typed)
        await until(
            lambda: not house.query("select 1 from inbox where finished is null") and house.is_quiet()
        )
        question = (await chat(house, "ben"))[0]
        assert question.text.endswith(f"\n\n{outcome}") and not question.buttons
        assert second_press in await press(house, "ben", question, "Always")
    assert len(risky.ran) == (typed == "yes") and not house.query("select 1 from grants")


async def test_a_question_that_gave_way_to_others_takes_no_late_approval(house, monkeypatch):
    monkeypatch.setattr("bot.gateway.asking.HOLD_UP_SECONDS", 0.05)
    room = await house.room("ben", "cat")
    house.model.script(Reply(calls=RISKY), Reply("Then not.", stall=(go_on := asyncio.Event())))
    async with house.app(Risky()):
        await house.ask("ben", "go", room=room)
        await house.platform.say("cat", "hello", room=room, mention=True)
        await until(lambda: len(house.model.requests) == 2)
        assert "expired" in await house.ask_meanwhile("ben", "/answer 1 1")
        go_on.set()


async def test_each_admins_copy_shows_who_answered(house):
    house.config["channels"]["telegram"]["admins"].append(await house.platform.user("dan"))
    house.model.script(Reply(calls=RISKY))
    async with house.app(risky := Risky("admin")):
        await house.ask("ben", "go")
        (anns,), (dans,) = await chat(house, "ann"), await chat(house, "dan")
        assert await press(house, "ann", anns, "Once") == "Approved: once."
        assert (await press(house, "dan", dans, "Deny")).endswith("The answer: Once (Ann)")
    for name in ("ann", "dan"):
        closed = (await chat(house, name))[0]
        assert (closed.text, closed.buttons) == (f"{anns.text}\n\n✓ Once (Ann)", [])
    assert risky.ran == ["this"]


@pytest.mark.parametrize(("length", "kept"), [(6000, 300), (4000, 37)])
async def test_the_outcome_goes_on_a_long_questions_last_page(house, length, kept):
    option = "*" * 300
    question = {"question": "word " * (length // 5), "options": [option]}
    house.model.script(Reply(calls=[("clarify", question)]))
    async with house.app():
        await house.ask("ben", "go")
        *earlier, last = await house.texts("ben")
        await house.ask("ben", "1")
    outcome = f"✓ {option[:kept]}{'…' * (kept < 300)}"
    assert await house.texts("ben") == [*earlier, f"{last}\n\n{outcome}", DEFAULT_ANSWER]
    assert house.platform.violations == []


async def test_a_deleted_question_is_not_sent_again_to_show_its_answer(house):
    house.model.script(Reply(calls=WHICH))
    async with house.app():
        await house.ask("ben", "go")
        house.platform.clear_history(await house.platform.direct_chat("ben"))
        assert await house.ask("ben", "Short") == DEFAULT_ANSWER
    assert not house.query("select 1 from outbox where state = 'undeliverable'")


@pytest.mark.parametrize("command", ["/new", "/undo"])
async def test_a_command_that_changes_the_session_ends_a_waiting_question(house, command):
    house.model.script(Reply(calls=WHICH))
    async with house.app():
        await house.ask("ben", "Write to Cat")
        await house.ask("ben", command)
        assert await house.ask("ben", "What is a mynah?") == DEFAULT_ANSWER
    assert (await house.texts("ben"))[0] == "Which?\n\nStopped before an answer came."
    _, fresh = house.model.requests
    assert last_text(fresh).endswith("What is a mynah?") and "Which?" not in str(fresh)


async def test_only_its_sender_or_an_admin_ends_a_question_in_a_room(house):
    room = await house.room("ann", "ben", "cat")
    house.model.script(Reply(calls=WHICH))
    async with house.app() as app:
        await house.ask("ben", "Write to Cat", room=room)
        await house.platform.say("cat", "/new", room=room)
        await until(lambda: len(house.query("select 1 from inbox where finished is null")) == 2)
        await until(lambda: app.sessions.settled(f"telegram:{room}"))
        assert not house.query("select 1 from inbox where state = 'stopped'")
        await house.ask("ann", "/new", room=room)
    assert not (await chat(house, "ben", room))[0].buttons


async def test_the_terminal_shows_the_text_the_question_and_its_outcome_in_order(house):
    house.model.script(Reply("Two drafts.", calls=WHICH), Reply("Long it is."), Reply(calls=WHICH))
    done = await house.cli("chat", stdin="Write to Cat\n2\nAgain\n/new\nHello\n")
    said = [line for line in done.stdout.splitlines() if line]
    assert said[:4] == ["Two drafts.", "Which?", "[1] Short   [2] Long", "Long it is."]
    assert said[-1] == DEFAULT_ANSWER and last_text(house.model.requests[-1]).endswith("Hello")
    assert "✓ Long\nStopped before an answer came." in done.stderr
