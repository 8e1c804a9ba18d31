"""The limits of teams, each tried at and just past its value."""

import pytest

from bot.errors import ConfigError
from tests.bot.teams.helpers import asked_of, write
from tests.servers.model import Reply, messages_of, text_of


async def results(house, tool, *calls):
    house.model.script(Reply(calls=[(tool, arguments) for arguments in calls]))
    await house.ask("ben", "@ada go on")
    return [text_of(message) for message in messages_of(asked_of(house, "ada")[-1])[-len(calls) :]]


@pytest.fixture(autouse=True)
def ada(house):
    house.config["skills"] = {"learn": False}
    write(house, "agents/ada")


async def test_5_tasks_are_handed_off_at_once(house):
    write(house, "workers/w")
    calls = ({"work": [{"to": ",".join("w" * count), "task": "Count"}]} for count in (5, 6))
    async with house.app():
        five, six = await results(house, "hand_off", *calls)
    assert "## 5. w" in five and "1 to 5 tasks" in six and len(asked_of(house, "w")) == 5


async def test_a_board_holds_100_unfinished_tasks_of_20000_characters(house):
    texts = ["x" * 20_001, "x" * 20_000, *map(str, range(100))]
    async with house.app():
        told = await results(house, "task_board", *({"action": "add", "text": text} for text in texts))
    assert "1 to 20,000 characters" in told[0] and "holds 100 unfinished" in told[-1]
    assert house.query("select count(*) from board_tasks") == [(100,)]


async def test_an_agent_keeps_8000_characters_of_notes(house):
    async with house.app():
        told = await results(house, "agent_notes", {"add": "a" * 4000}, {"add": "b" * 4000}, {"add": "c"})
    assert ["hold 8,000 characters" in text for text in told] == [False, False, True]


async def test_a_knowledge_file_may_have_a_mebibyte(house):
    (house.home / "knowledge").mkdir()
    for name, size in [("full.md", 2**20), ("over.md", 2**20 + 1)]:
        (house.home / "knowledge" / name).write_text("Quinces".ljust(size))
    async with house.app():
        [found] = await results(house, "knowledge", {"query": "quince"})
    assert found == "[full.md]\nQuinces\n\nover.md is not read: it is larger than 1 MiB."


async def test_a_recipe_has_up_to_10_attempts(house):
    write(house, "workers/w")
    write(house, "recipes/r", worker="w", review="ada", attempts=10)
    house.model.respond = lambda body: "FAIL"
    async with house.app() as app:
        assert "Rejected in review 10 time(s)" in await house.ask("ben", "/recipe r go")
        write(house, "recipes/r", attempts=11)
        with pytest.raises(ConfigError, match="<= 10"):
            await app.reload()
