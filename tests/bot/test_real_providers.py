"""What people see of providers' quirks."""

import json

from agent.tools.base import tool
from tests.servers import model_quirks as real
from tests.servers.model import Reply, last_text, messages_of


async def test_think_says_when_a_model_cannot_stop_thinking(house):
    house.config["model"]["name"] = "claude-opus-5-5"
    async with house.app():
        assert "will use low" in await house.ask("ann", "/think none")
        assert "now high" in await house.ask("ann", "/think high")


async def test_use_tool_survives_a_backend_that_holds_to_the_schema(house):
    @tool("read", rare=True)
    async def order(context, basket: dict[str, int]) -> str:
        """Order."""
        return json.dumps(basket)

    house.model.habits.append(real.holds_to_the_schema)
    house.model.script(Reply(calls=[("use_tool", {"name": "order", "arguments": {"basket": {"pears": 2}}})]))
    async with house.app(lambda app: app.agent.toolbox.add(order)):
        await house.ask("ann", "Two pears")
    assert last_text(house.model.requests[-1]) == '{"pears": 2}'


async def test_the_trial_of_a_model_calls_a_tool_and_returns_its_result(house):
    house.config["channels"] = {}
    house.model.respond = lambda body: Reply(calls=[("look_up_code", {"door": "garage"})])
    house.model.rules.append(
        lambda body: real.refusal("No role called tool") if messages_of(body)[-1]["role"] == "tool" else None
    )
    done = await house.cli("setup", "--unattended", "--model", "test-model", "--base-url", house.model.url)
    assert done.status and "No role called tool" in done.stderr
