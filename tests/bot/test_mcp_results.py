"""Transports and kinds of result, against the protocol's reference server."""

import re

import pytest

from tests.agent.test_mcp import over_http, reference
from tests.bot.removal.helpers import erase, using
from tests.servers.model import last_text
from tests.servers.site import free_port, running_site


async def result(house, tool, **arguments):
    await using(house, "ben", "Go on", f"mcp_ref_{tool}", reply="That is all.", **arguments)
    return last_text(house.model.requests[-1])


async def test_pictures_are_saved_data_is_given_once_and_resources_are_read(house):
    node, script = reference("everything")
    house.config["mcp"] = {"ref": {"command": node, "args": [script, "stdio"], "role": "member"}}
    async with house.app():
        path = re.search(r"saved as (\S+png)", await result(house, "get-tiny-image"))[1]
        await using(house, "ben", "Send it", "send_file", path=path)
        shown = await house.platform.shown(await house.platform.direct_chat("ben"))
        assert [data[1:4] for one in shown for data in one.files.values()] == [b"PNG"]
        assert (await result(house, "get-structured-content", location="Chicago")).count("humidity") == 1
        uri = re.search(r"(\S+architecture.md):", await result(house, "read_resource"))[1]
        assert "# Everything Server" in await result(house, "read_resource", uri=uri)
        await erase(house, "ben")
    assert not list(house.home.rglob("*.png"))


async def test_the_older_transport_is_found_by_itself(house, tmp_path):
    async with over_http(port := free_port(), tmp_path, "sse"):
        house.config["mcp"] = {"ref": {"url": f"http://127.0.0.1:{port}/sse", "role": "member"}}
        async with house.app():
            assert "Echo: pears" in await result(house, "echo", message="pears")


@pytest.mark.parametrize(("status", "cause"), [(401, "wants a sign-in"), (500, "HTTP status 500")])
async def test_the_model_is_told_why_a_server_did_not_start(house, status, cause):
    async with running_site() as site:
        house.config["mcp"] = {"notes": {"url": site.serve("/mcp", "{}", "application/json", status)}}
        async with house.app():
            await using(house, "ann", "Go on", "find_tools", query="notes")
    assert cause in last_text(house.model.requests[-1])
