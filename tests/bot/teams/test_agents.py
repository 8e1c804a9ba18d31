import pytest

from bot.errors import ConfigError
from bot.features.teams.knowledge import PASSAGE
from bot.features.teams.roster import Resident
from tests.bot.teams.helpers import asked_of, hand_off, shown, system, tools, who, write
from tests.servers.model import Reply, last_text, messages_of
from tests.support import until


async def test_agents_answer_where_they_are_bound_and_when_they_are_named(house):
    room = await house.room("ann")
    write(house, "agents/ada", chats="telegram", tools="todo", model="small-model", skills="plan-meals")
    write(house, "agents/bo", chats=f"telegram:{room}")
    (house.home / "AGENTS.md").write_text("Use metric units.")
    house.model.respond = lambda body: f"I am {who(body)}"
    async with house.app():
        assert await house.ask("ben", "hello") == "I am ada"
        first = house.model.requests[0]
        lists = {"todo", "add_to_list", "remove_from_list", "show_list"}
        assert tools(first) >= lists | {"hand_off", "task_board", "agent_notes"}
        assert all(
            "list" in name for name in tools(first) - lists - {"hand_off", "task_board", "agent_notes"}
        )
        assert first["model"] == "small-model"
        assert "Use metric units." in system(first) and "Skill plan-meals" in system(first)
        assert await house.ask("ben", "Bo, hello") == "I am bo"
        assert await house.ask("ben", "/retry") == "I am bo"
        assert await house.ask("ben", "Bother: hello") == "I am ada"
        assert await house.ask("ann", "hello", room=room) == "I am bo"
        await house.platform.say("ann", "Ada, are you coming?", room=room)
        assert await house.ask("ann", "@ada hello", room=room, mention=False) == "I am ada"
        assert "bo answers in it" in await house.ask("ann", "/agents", room=room)

        write(house, "agents/cy")
        await house.ask("ann", "/reload")
        assert await house.ask("ben", "@cy hello") == "I am cy"
        write(house, "agents/cy", colour="red")
        assert "cy.md" in await house.ask("ann", "/reload")
        assert await house.ask("ben", "@cy hello") == "I am cy"


async def test_notes_stay_with_their_agent_and_their_chat(house):
    write(house, "agents/ada")
    write(house, "agents/bo")
    house.model.script(Reply(calls=[("agent_notes", {"add": "Ben likes quince"})]))
    async with house.app():
        await house.ask("ben", "@ada note that")
        await house.ask("ben", "/new")
        for name, agent, knows in [("ben", "ada", True), ("ben", "bo", False), ("cat", "ada", False)]:
            await house.ask(name, f"@{agent} hello")
            assert ("quince" in system(house.model.requests[-1])) == knows
        assert "quince" in await house.ask("ben", "/agents notes")
        assert "removed" not in await house.ask("cat", "/agents forget 1")
        assert "removed" in await house.ask("ben", "/agents forget 1")
        await house.ask("ben", "@ada hello")
        assert "quince" not in system(house.model.requests[-1])


async def test_all_share_the_knowledge_folder(house):
    write(house, "workers/clerk", tools="[]")
    (house.home / "knowledge/house").mkdir(parents=True)
    filler = "Nothing of note is in this paragraph. " * 30
    (house.home / "knowledge/house/boiler.md").write_text(f"{filler}\n\nThe valve is blue.\n\n{filler}")
    (house.home / "knowledge/old.txt").write_bytes(bytes(range(256)))
    house.model.script(
        hand_off(("clerk", "Find the valve")), Reply(calls=[("knowledge", {"query": "valves"})])
    )
    async with house.app():
        await house.ask("ben", "Where is the valve?")
    first, second = asked_of(house, "clerk")
    assert tools(first) == {"knowledge"} and "house/boiler.md" in system(first)
    assert last_text(second).startswith("[house/boiler.md]\nThe valve is blue.")
    assert last_text(second).endswith("old.txt is not read: it is not a text file.")


@pytest.mark.parametrize(
    "text", ["x" * 5000, "word " * 2000, "short", "a\n\n" * 900, "字" * 4000 + "\n\nend"]
)
def test_passages_lose_nothing(text):
    assert "".join("".join(PASSAGE.findall(text)).split()) == "".join(text.split())


@pytest.mark.parametrize(
    ("next_of", "notice"),
    [({"a": "b", "b": "a"}, "in a circle (a → b → a)"), ({"a": "b", "b": "c", "c": "d"}, "at most 2 times")],
)
async def test_endless_hand_offs_are_stopped_and_the_user_is_told(house, next_of, notice):
    house.config["teams"] = {"hops": 2}
    for name in "abcd":
        write(house, f"agents/{name}")
    house.model.respond = lambda body: (
        hand_off((next_of[who(body)], "You do it"))
        if messages_of(body)[-1]["role"] == "user"
        else "All fine."
    )
    async with house.app():
        reply = await house.ask("ben", "@a go")
    assert reply.count(notice) == 1 and not asked_of(house, "d")


@pytest.mark.parametrize(
    ("path", "header", "problem"),
    [
        ("agents/x", {"tool": "todo"}, "unknown key `tool`; did you mean `tools`?"),
        ("agents/x", {"chats": "telgram:5"}, "'telgram:5' is not CHANNEL"),
        ("agents/x", {"chats": "\n- telegram: 5"}, "no space after a colon"),
        ("agents/x", {"chats": "telegram:7"}, "ada.md is bound to telegram:7 too"),
        ("agents/x", {"steps": "many"}, "steps: Expected"),
        ("agents/x", {"description": ""}, "`description` is missing"),
        ("agents/person", {}, "it needs a name"),
        ("workers/Ada", {}, "has the name ada too"),
        ("workers/x", {"chats": "telegram"}, "unknown key `chats`"),
        ("recipes/x", {"review": "adda"}, "did you mean ada?"),
        ("recipes/x", {"attempts": 99}, "attempts: Expected `int` <= 10"),
    ],
)
async def test_a_wrong_file_is_reported_at_start(house, path, header, problem):
    write(house, "agents/ada", chats="telegram:7")
    file = write(house, path, **header)
    with pytest.raises(ConfigError) as raised:
        async with house.app():
            pass
    assert str(raised.value).startswith(f"{file}: ") and problem in str(raised.value)


async def test_unknown_tools_and_skills_are_reported_with_their_file(house, caplog):
    file = write(house, "agents/ada", tools="web_*, todoo", skills="plan-meals, knitting")
    async with house.app():
        await until(lambda: "knitting" in caplog.text)
    reported = [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]
    assert reported == [f"{file}: there is no tool todoo", f"{file}: there is no skill knitting"]


async def test_a_file_saved_on_windows_reads_like_a_clean_one(house):
    file = write(house, "agents/Ada Byron")
    header = (
        "---\r\nDescription: Plans: trips\r\ntools:\r\n\t- todo\r\n\t- memory\r\nmodel:\r\n--- \r\nPlan.\r\n"
    )
    file.write_text(header, encoding="utf-8-sig")
    async with house.app() as app:
        assert app.responder.router.roster.workers["ada-byron"] == Resident(
            name="ada-byron",
            description="Plans: trips",
            text="Plan.",
            tools=["todo", "memory"],
            file=str(file),
        )


async def test_a_message_for_another_agent_does_not_steer_the_running_one(house):
    write(house, "agents/ada")

    async def respond(body):
        if len(house.model.requests) == 1:
            await house.platform.say("ben", "@ada hello")
            await until(lambda: len(house.query("select 1 from inbox")) == 2)
            return Reply(calls=[("todo", {})])
        return f"I am {who(body)}"

    house.model.respond = respond
    async with house.app():
        await house.platform.say("ben", "hello")
        await shown(house, "ben", "I am ada")
    assert await house.texts("ben") == ["I am mynah", "I am ada"]


async def test_a_skill_is_invoked_in_a_room_without_a_mention(house):
    room = await house.room("ben")
    async with house.app():
        await house.platform.say("ben", "/for-another-bot", room=room)
        assert await house.ask("ben", "/research bees", room=room) == "Hello from the model."
