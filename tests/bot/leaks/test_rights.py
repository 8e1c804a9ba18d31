"""Rights are those of this moment, and a guest gets only what a guest may."""

import asyncio
from contextlib import closing

import pytest

from agent.tools.base import tool
from tests.bot.leaks.helpers import SECRET, calling, last_prompt, link, overheard
from tests.bot.web.conftest import serving
from tests.harness import House
from tests.servers.slack import SlackServer

CHAT = {"messages": [{"role": "user", "content": "Hello"}]}


async def token_for(house, person):
    words = (await house.cli("tokens", "add", person)).stdout.split()
    return {"Authorization": f"Bearer {next(word for word in words if word.startswith('mynah_'))}"}


@pytest.mark.parametrize("way", ["token", "linked account"])
@pytest.mark.parametrize("allowed", ["by the workspace", "by name"])
async def test_a_deactivated_slack_user_is_no_member_by_any_way(house, monkeypatch, way, allowed):
    monkeypatch.setattr("adapters.slack.events._PROFILE_SECONDS", 0)
    async with SlackServer() as slack:
        with closing(await House(house.home, house.model, house.platform, slack).admit()) as house:
            dan = await slack.user("dan")
            house.config["channels"]["slack"]["allow"] = [dan] if allowed == "by name" else "workspace"
            async with serving(house) as web:
                await link(house, "dan", "dan", on=slack)
                headers = await token_for(house, f"slack:{dan}")
                await slack.user("dan", deleted=True)
                if way == "token":
                    answer = await web.http.post("/v1/chat/completions", json=CHAT, headers=headers)
                    assert answer.status_code == 403
                else:
                    assert "needs the member role" in await house.ask("dan", "/memory")


async def test_a_guest_reaches_no_model_outside_rooms_but_keeps_their_own_commands(house):
    async with serving(house) as web:
        await house.ask("ben", "Hello")
        headers = await token_for(house, "Ben")
        await house.ask("ann", "/role Ben guest")
        for text in ("Write an essay", "/retry"):
            assert "only in rooms" in await house.ask("ben", text)
        assert (await web.http.post("/v1/chat/completions", json=CHAT, headers=headers)).status_code == 403
        assert "all that I have stored" in await house.ask("ben", "/export")
    assert len(house.model.requests) == 1


async def test_a_guest_is_shown_nothing_from_before_they_came(house):
    room = await house.room("ann", "ben", "gus")
    async with house.app():
        house.model.script(*calling("memory", action="add", content=f"The salary is {SECRET}"))
        await house.ask("ben", f"The salary is {SECRET}", room=room)
        await house.ask("ben", "/new", room=room)
        await house.ask("ben", f"Yes, the salary is {SECRET}", room=room)
        await house.ask("ben", "/remember Guests use the blue door", room=room)
        await overheard(house, "ann", f"A salary of {SECRET}!", room)
        await asyncio.sleep(1.1)  # Telegram tells times in whole seconds
        await overheard(house, "gus", "Hello all", room)
        house.model.script(*calling("session_search", query="salary"))
        await house.ask("ben", "Lunch is at noon", room=room)
        await house.ask("gus", "What is the salary?", room=room)
        assert SECRET not in last_prompt(house)
        assert "Lunch is at noon" in last_prompt(house) and "blue door" in last_prompt(house)
        for command in ("/search salary", "/sessions"):
            assert SECRET not in await house.ask("gus", command, room=room)
        await house.ask("ann", "What is the salary?", room=room)
        assert SECRET in last_prompt(house)


@pytest.mark.parametrize("how", ["directly", "by a sub-agent"])
async def test_an_admins_tool_result_is_in_no_later_prompt_but_an_admins(house, how):
    @tool("read", role="admin")
    async def payroll(context):
        """Reads the payroll."""
        return SECRET * 3000

    room = await house.room("ann", "ben", "gus")
    async with house.app(lambda app: app.agent.toolbox.add(payroll)):
        await overheard(house, "gus", "Hello all", room)
        if how == "directly":
            house.model.script(*calling("payroll"))
        else:
            delegating, done = calling("delegate_task", tasks=["Read the payroll"])
            house.model.script(delegating, calling("payroll")[0], f"It says {SECRET}", done)
        await house.ask("ann", "Check the payroll", room=room)
        for name, sees in (("gus", False), ("ben", False), ("ann", True)):
            await house.ask(name, "What did it say?", room=room)
            assert (SECRET in last_prompt(house)) is sees
    assert not list(house.home.glob("workspaces/*/.results/*/*"))
