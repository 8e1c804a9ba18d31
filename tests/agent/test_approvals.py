import pytest

from agent.tools.base import Approval, tool
from memory.chats import questions
from tests.bot.test_people import press
from tests.servers.model import DEFAULT_ANSWER, Reply, last_text, messages_of
from tests.support import until


class Risky:
    def __init__(self, approver="member", reason="It is risky."):
        self.ran, self.approver, self.reason = [], approver, reason

    def __call__(self, app):
        def approval(context, arguments):
            return Approval(arguments["what"], self.reason, arguments["what"], self.approver)

        @tool("execute", approval=approval)
        async def risky(context, what: str):
            self.ran.append(what)
            return "ran"

        app.agent.toolbox.add(risky)


@pytest.fixture(autouse=True)
def model_that_does_as_told(house):
    def respond(body):
        said = last_text(body).splitlines()[-1]
        if messages_of(body)[-1]["role"] == "user" and said.startswith("do "):
            return Reply(calls=[("risky", {"what": said[3:]})])
        return DEFAULT_ANSWER

    house.model.respond = respond


async def test_of_two_pending_approvals_only_the_approved_one_runs(house):
    house.config["chat"]["max_turns"] = 1  # a turn that waits holds no slot
    room = await house.room("ben", "cat")
    async with house.app(risky := Risky()):
        await house.ask("ben", "do first", room=room)
        assert "second" in await house.ask("ben", "do second")
        question = (await house.platform.shown(room))[-1]
        await house.platform.press("cat", room, question.id, "Once")
        await until(lambda: house.query("select 1 from inbox where state = 'failed'"))
        await press(house, "ben", "Once")
    assert risky.ran == ["second"]


@pytest.mark.parametrize(
    ("label", "asks_in_new_session", "asks_later"),
    [("30 minutes", False, True), ("This session", True, False), ("Always", False, False)],
)
async def test_a_grant_covers_the_same_action_for_as_long_as_it_says(
    house, label, asks_in_new_session, asks_later
):
    async def asks(name, what):
        if asked := "May I do this" in await house.ask(name, f"do {what}"):
            await press(house, name, "Deny")
        return asked

    async with house.app(Risky()) as app:
        await house.ask("ben", "do this")
        await press(house, "ben", label)
        assert [await asks("ben", "this"), await asks("ben", "that"), await asks("cat", "this")] == [
            False,
            True,
            True,
        ]
        await house.ask("ben", "/new")
        assert await asks("ben", "this") is asks_in_new_session
        await house.ask("ben", "/resume")
        earlier = questions.grants.update().values(expires=questions.grants.c.expires - 1801)
        await app.store.write(lambda db: db.execute(earlier))
        assert await asks("ben", "this") is asks_later
        await house.ask("ben", "/grants revoke")
        assert await asks("ben", "this")


async def test_no_answer_means_no(house):
    house.config["agent"] = {"answer_seconds": 1}
    async with house.app(risky := Risky()):
        await house.platform.say("ben", "do this")
        await until(lambda: house.query("select 1 from inbox where state = 'done'") and house.is_quiet())
    assert risky.ran == [] and "Nobody approved" in last_text(house.model.requests[1])


async def test_a_pending_approval_survives_a_restart_without_being_asked_again(house):
    risky = Risky()
    async with house.app(risky):
        await house.ask("ben", "do this")
    async with house.app(risky):
        await house.ask("ben", "/approve")
    assert risky.ran == ["this"]
    assert sum("May I do this" in text for text in await house.texts("ben")) == 1


async def test_an_approval_that_has_changed_by_the_restart_takes_the_place_of_the_first(house):
    async with house.app(Risky()):
        await house.ask("ben", "do this")
    async with house.app(risky := Risky(reason="It is worse.")):
        await until(lambda: len(house.query("select 1 from questions")) == 2 and house.is_quiet())
        await house.ask("ben", "/approve")
        await until(lambda: risky.ran == ["this"])


@pytest.mark.parametrize(("typed", "ran"), [("Yes!", ["this"]), ("no", []), ("wait, what is that?", [])])
async def test_an_approval_can_be_answered_in_words(house, typed, ran):
    async with house.app(risky := Risky()):
        await house.ask("ben", "do this")
        await house.ask("ben", typed)
    assert risky.ran == ran
    assert (typed in last_text(house.model.requests[-1]).splitlines()) is (typed.startswith("wait"))


async def test_what_needs_an_admin_goes_to_an_admin(house):
    async with house.app(risky := Risky("admin")):
        assert "admin's approval" in await house.ask("ben", "do this")
        assert "No approval is pending" in await house.ask("ben", "/approve")
        await press(house, "ann", "Once")
    assert risky.ran == ["this"]


async def test_an_admin_cannot_approve_what_another_admin_was_asked_in_private(house):
    house.config["channels"]["telegram"]["admins"].append(await house.platform.user("dan"))
    async with house.app(risky := Risky("admin")):
        await house.ask("ann", "do this")
        assert "No approval is pending" in await house.ask("dan", "/approve")
        assert "not yours" in await house.ask("dan", "/answer 1 1")
    assert risky.ran == []


async def test_the_approver_is_shown_all_of_an_action_of_up_to_3000_characters(house):
    async with house.app(Risky()):
        assert "a\\u202eb 👩\u200d🍳" in await house.ask("ben", "do a\u202eb 👩\u200d🍳")
        assert "x" * 3000 in await house.ask("cat", "do " + "x" * 3000)
        assert await house.ask("ann", "do " + "x" * 3001) == DEFAULT_ANSWER
        assert "at most 3,000" in last_text(house.model.requests[-1])


async def test_the_caption_of_a_file_for_another_chat_is_shown_to_the_approver(house):
    writing = ("write_file", {"path": "a.txt", "content": "a"})
    sending = ("send_file", {"path": "a.txt", "caption": "my secret", "to": "telegram:1003"})
    house.model.script(Reply(calls=[writing, sending]))
    async with house.app():
        assert "a.txt\n\nmy secret" in await house.ask("ben", "send it")


@pytest.mark.parametrize(
    ("verdict", "ran", "asked"), [("approve", ["this"], False), ("deny", [], False), ("maybe", [], True)]
)
async def test_in_smart_mode_the_auxiliary_model_decides_or_escalates(house, verdict, ran, asked):
    house.config["agent"] = {"approvals": "smart"}
    house.model.script(Reply(calls=[("risky", {"what": "this"})]), Reply(f'{{"verdict": "{verdict}"}}'))
    async with house.app(risky := Risky()):
        assert ("May I do this" in await house.ask("ben", "go")) is asked
    assert risky.ran == ran


async def test_clarify_takes_a_button_or_free_text(house):
    question = Reply(calls=[("clarify", {"question": "Which day?", "options": ["Monday", "Friday"]})])
    async with house.app():
        house.model.script(question)
        await house.ask("ben", "book it")
        await press(house, "ben", "Friday")
        house.model.script(question)
        await house.ask("ben", "book another")
        await house.ask("ben", "Sunday, please")
    assert [last_text(body) for body in house.model.requests[1::2]] == [
        "The answer: Friday",
        "The answer: Sunday, please",
    ]


async def test_a_message_to_another_person_needs_approval_and_names_its_sender(house):
    async with house.app():
        await house.ask("cat", "hello")
        house.model.script(Reply(calls=[("send_message", {"text": "Dinner at six", "to": "Cat"})]))
        assert "Dinner at six" in await house.ask("ben", "tell Cat")
        assert len(await house.texts("cat")) == 1
        await press(house, "ben", "Once")
    assert (await house.texts("cat"))[1].lower() == "from ben:\n\ndinner at six"


async def test_ask_refuses_at_once_what_nobody_is_there_to_approve(house):
    house.model.script(Reply(calls=[("send_message", {"text": "hi", "to": "telegram:1003"})]))
    assert (await house.cli("ask", "tell Cat")).stdout == f"{DEFAULT_ANSWER}\n"
    assert "Nobody approved" in last_text(house.model.requests[1])
