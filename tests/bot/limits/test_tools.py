"""What a child may use, by every way in, and what admins can change of it."""

import json

import pytest

from agent.tools.base import Tool, tool
from bot.features.jobs import service as jobs
from bot.features.jobs.built_in import SCRIPT
from tests.bot.limits.helpers import erase, family, link, offered, result_of, say
from tests.bot.scheduled.helpers import fall_due
from tests.servers.model import Reply, last_text

OFF = "is off for Cat"


@tool("read")
async def unlock_door(context) -> str:
    """Unlock the front door."""
    return "Unlocked."


@tool("read", role="child")
async def spell(context) -> str:
    """Spell a word."""
    return "Spelled."


async def mcp_home_unlock(context) -> str:
    """Unlock the back door."""
    return "Unlocked."


def plugin(app):
    async def listed(context):
        return [Tool(mcp_home_unlock, "read", rare=True)]

    async def unlock(call):
        return "Unlocked."

    app.agent.toolbox.add(unlock_door, spell)
    app.agent.toolbox.add_source(listed, ["mcp_home_*"])
    app.commands.add("door", "Unlock the front door", unlock)


async def test_a_child_chats_remembers_keeps_lists_and_reaches_the_household(house):
    house.config["jobs"] = {"timezone": "UTC"}
    async with family(house) as app:
        assert "child role" in (await house.texts("cat"))[-1]
        house.model.script(Reply(calls=[("remember_fact", {"fact": "Cat has a hamster"})]))
        await house.ask("cat", "Remember: Cat has a hamster")
        assert "hamster" in await house.ask("cat", "/memory")
        await house.ask("ann", "/list shopping add bread")
        await house.ask("ann", "/list shopping share household")
        await house.ask("cat", "/list shopping add seeds")
        assert "seeds" in await house.ask("ann", "/list shopping")
        await house.ask("cat", "/remind in 2h feed the hamster")
        await fall_due(app, 1)
        assert "feed the hamster" in (await house.texts("cat"))[-1]
        house.model.script(Reply(calls=[("send_message", {"text": "I am home", "to": "Ben"})]))
        await house.ask("cat", "Tell Ben I am home")
        assert "I am home" in (await house.texts("ben"))[-1]


async def test_whatever_does_not_say_that_it_is_for_children_is_off(house):
    room = await house.room("ann", "cat")
    async with family(house, plugin):
        assert await result_of(house, "cat", "spell") == "Spelled."
        assert not offered(house) & {"terminal", "execute_code", "web_extract", "write_file", "unlock_door"}
        assert "mcp_home" not in json.dumps(house.model.requests[-1]["tools"])
        assert "unlock" not in await result_of(house, "cat", "find_tools", query="unlock door")
        for place in (None, room):
            assert OFF in await result_of(house, "cat", "unlock_door", place)
            inner = {"name": "mcp_home_unlock"}
            house.model.script(Reply(calls=[("use_tool", inner)]), "Done.")
            await house.ask("cat", "Go on", room=place)
            assert OFF in last_text(house.model.requests[-1])
            assert "is off for you" in await house.ask("cat", "/door", room=place)
        assert await result_of(house, "ann", "unlock_door", room) == "Unlocked."
        assert "/door" not in await house.ask("cat", "/help")
        assert house.query("select 1 from tool_failures") == []


async def test_an_admin_allows_a_child_more_and_narrows_anyone(house):
    async with family(house, plugin):
        assert "needs the admin role" in await house.ask("cat", "/tools Cat allow web")
        assert "Allowed: /door, mcp_home_*, web." in await house.ask(
            "ann", "/tools Cat allow web, mcp_home_* /door"
        )
        assert (
            await result_of(house, "cat", "mcp_home_unlock") == await house.ask("cat", "/door") == "Unlocked."
        )
        assert "web_extract" in offered(house) and "terminal" not in offered(house)
        await house.ask("ann", "/tools Cat allow /pair")
        assert "needs the admin role" in await house.ask("cat", "/pair")
        await house.ask("ann", "/tools Cat reset")
        assert OFF in await result_of(house, "cat", "mcp_home_unlock")

        assert "Switched off: shell, unlock_door." in await house.ask(
            "ann", "/tools Ben deny shell unlock_door"
        )
        await erase(house, "ben")
        assert "is off for Ben" in await result_of(house, "ben", "unlock_door")
        assert "terminal" not in offered(house)
        await house.ask("ann", "/tools Ben allow shell")
        await say(house, "ben")
        assert "terminal" in offered(house)
        await house.ask("ann", "/role Ben child")
        await say(house, "ben")
        assert "terminal" not in offered(house)


@pytest.mark.parametrize(
    ("argument", "error"),
    [
        ("Cat allow termnal", "No tool is called 'termnal'"),
        ("Cat deny /erase", "Everybody may use /erase"),
        ("Cat allow", "Say what to allow"),
        ("Ann deny web", "to yourself"),
    ],
)
async def test_a_change_that_cannot_be_made_is_refused(house, argument, error):
    async with family(house):
        assert error in await house.ask("ann", f"/tools {argument}")


async def test_sub_agents_and_jobs_have_the_childs_limits(house):
    house.config["jobs"] = {"timezone": "UTC"}
    async with family(house, plugin) as app:
        await house.ask("ann", "/tools Cat allow tasks")
        unlock = Reply(calls=[("unlock_door", {})])
        house.model.script(Reply(calls=[("delegate_task", {"tasks": ["Unlock it"]})]), unlock, "No.", "Done.")
        await house.ask("cat", "Go on")
        assert OFF in last_text(house.model.requests[-2])
        house.model.script(Reply(calls=[("schedule_task", {"when": "in 2h", "prompt": "Unlock it"})]))
        await house.ask("cat", "Unlock it in 2h")
        house.model.script(unlock, "No.")
        await fall_due(app, 1)
        assert OFF in last_text(house.model.requests[-1])


async def test_a_script_from_before_the_role_no_longer_runs(house):
    async with house.app() as app:
        await house.ask("cat", "/whoami")

        def add(db):
            account = app.access.find_person(db, "Cat").account
            actor = app.access.principal(db, account.scope, account.scope)
            fields = {
                "schedule": "every 7d",
                "zone": "UTC",
                "origin": account.address,
                "address": account.address,
            }
            return jobs.add(db, actor, SCRIPT, script="echo ran", **fields).id

        job = await app.store.write(add)
        await house.ask("ann", "/role Cat child")
        await fall_due(app, job)
        assert "the terminal tool is off for its owner" in (await house.texts("cat"))[-1]


async def test_a_child_with_the_shell_gets_no_other_tool_and_no_network_through_it(house):
    async with family(house, plugin) as app:
        if not app.sandbox.contained:
            pytest.skip("there is no sandbox")
        await house.ask("ann", "/tools Cat allow shell")
        result = await result_of(house, "cat", "execute_code", code="print(tools.unlock_door())")
        assert OFF in result
        assert "the web is off" in await result_of(house, "cat", "terminal", command="true", network=True)


async def test_a_child_writes_to_a_guest_only_if_allowed(house):
    room = await house.room("ann", "dan")
    async with family(house):
        await say(house, "dan", room=room)
        await house.ask("ann", "/role Dan guest")
        assert "only to members" in await result_of(house, "cat", "send_message", text="Hi", to="Dan")
        assert "only to members" in await result_of(
            house, "cat", "set_reminder", text="Hi", when="in 2h", to="Dan"
        )
        await house.ask("ann", "/tools Cat allow guests")
        house.model.script(Reply(calls=[("send_message", {"text": "Hi", "to": "Dan"})]))
        await house.ask("cat", "Go on")
        await house.ask("cat", "/approve")
        assert "Hi" in (await house.texts("dan"))[-1]


async def test_linking_gives_a_child_no_role_and_no_tools(house):
    async with family(house, plugin):
        for pair in (("cat", "ben"), ("ann", "cat")):
            assert "cannot be linked with an adult's" in await link(house, *pair)
        await house.ask("ann", "/role Ben child")
        await house.ask("ann", "/tools Ben allow unlock_door")
        assert "are linked" in await link(house, "cat", "ben")
        assert OFF in await result_of(house, "cat", "unlock_door")
        await house.ask("ann", "/role Cat member")
        assert await result_of(house, "cat", "unlock_door") == "Unlocked."


async def test_a_childs_second_account_stays_a_childs_when_the_config_admits_it(house):
    async with family(house) as app:
        await link(house, "cat", "dan")
        house.config["channels"]["telegram"]["admins"].append(await house.platform.user("dan"))
        house.write_config()
        await app.reload()
        assert "child role" in await house.ask("dan", "/whoami")


async def test_a_child_has_a_smaller_budget_which_a_second_account_does_not_renew(house):
    house.config["budget"] = {"person_tokens": 100_000}
    async with family(house):
        await link(house, "cat", "dan")
        house.model.script(*(Reply("Fine.", usage=(25_000, 10, 0)) for _ in range(2)))
        for name in ("dan", "ben"):
            assert await house.ask(name, "Hello") == "Fine."
        await house.ask("dan", "/unlink")
        assert "Your daily spending cap is reached" in await house.ask("cat", "Hello")
        assert await say(house, "ben") == "Fine."
        assert "of 20,000 tokens" in await house.ask("ann", "/budget")
        await house.ask("ann", "/budget raise")
        assert await say(house, "cat") == "Fine."


@pytest.mark.parametrize("denied", ["web", "tasks", "/heartbeat"])
async def test_checks_end_with_what_they_need(house, denied):
    async with family(house) as app:
        await house.ask("ben", "/heartbeat add is the shop up?")
        await house.ask("ann", f"/tools Ben deny {denied}")
        await house.ask("ben", "/heartbeat add is the school up?")
        await fall_due(app, 1)
    assert house.query("select text, state from jobs") == [("is the shop up?", "paused")]
    assert not house.model.requests


async def test_a_child_who_is_allowed_digests_can_subscribe(house):
    house.config["jobs"] = {"timezone": "Europe/Berlin"}
    async with family(house) as app:
        await house.ask("ann", "/tools Cat allow /digest")
        await house.ask("cat", "/digest daily 18:00")
        await fall_due(app, 1)
    assert house.query("select kind, state from jobs") == [("digest", "active")]
