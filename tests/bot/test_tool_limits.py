"""The limits of commands, code, sub-agents, the web and MCP, each tried at and just past its value."""

import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.context import TurnContext
from agent.tools.base import ToolError
from agent.web.config import WebConfig
from bot.features.shell.code import ScriptOutput
from bot.features.web_tools.tools import Web
from tests.agent.sandbox.backends import sleeper
from tests.agent.test_mcp import serving
from tests.agent.test_web import IN_A_CHAT
from tests.bot.test_shell import bubblewrap, use  # noqa: F401
from tests.servers.model import Reply, last_text, messages_of, text_of
from tests.servers.site import running_site

REQUIRED = ("store", "models", "chat", "turn", "person", "audience", "spender", "session", "home")
PAGED_SERVER = """
import json, sys
for request in map(json.loads, sys.stdin):
    given, answer = request.get("params") or {}, {"error": {"code": -32601, "message": "unknown"}}
    if request["method"] == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "paged", "version": "1"}}
        answer = {"result": about | {"protocolVersion": given["protocolVersion"]}}
    elif request["method"] == "tools/list":
        page = int(given.get("cursor") or 1)
        tool = {"name": f"t{page}", "description": "d" * (1999 + page), "inputSchema": {"type": "object"}}
        more = {"nextCursor": str(page + 1)} if page < int(sys.argv[1]) else {}
        answer = {"result": {"tools": [tool], **more}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


async def test_a_scope_runs_4_background_commands_at_once(house):
    async def start(who):
        return await use(house, who, "terminal", command=sleeper(), background=True)

    async with house.app():
        names = [re.match(r"Started as (\w+)", await start("ben"))[1] for _ in range(4)]
        assert "4 commands are running already" in await start("ben")
        assert "Started" in await start("cat")
        assert await use(house, "ben", "process", action="kill", id=names[0]) == "[killed]"
        assert "Started" in await start("ben")


async def test_a_background_command_has_its_own_time_limit(house):
    house.config["sandbox"] = {"background_timeout": 0.1}
    async with house.app():
        started = await use(house, "ben", "terminal", command=sleeper(), background=True)
        ended = await use(house, "ben", "process", action="wait", id=re.search(r"as (\w+)", started)[1])
    assert ended == "[Ended because it ran for more than 0.1 s.]\n[exit code 124]"


async def test_a_background_command_that_cannot_start_says_why(house):
    async with house.app():
        (house.home / "workspaces").touch()
        started = await use(house, "ben", "terminal", command="true", background=True)
        ended = await use(house, "ben", "process", action="wait", id=re.search(r"as (\w+)", started)[1])
    assert "Not a directory" in ended and ended.endswith("[exit code 126]")


async def test_code_makes_100_calls_of_up_to_a_mebibyte_each(house):
    calls = "for _ in range({}): tools.search_files()\nprint('all made')"
    one_call = "print(tools.search_files(glob='x' * ({} - 30)))"  # less the JSON around it
    async with house.app():
        assert await use(house, "ben", "execute_code", code=calls.format(100)) == "all made\n"
        assert "more than 100 times" in await use(house, "ben", "execute_code", code=calls.format(101))
        assert await use(house, "ben", "execute_code", code=one_call.format(2**20)) == "Nothing found.\n"
        assert "longer than 1,048,576" in await use(
            house, "ben", "execute_code", code=one_call.format(2**20 + 1)
        )


@given(st.lists(st.text("aé😀\n"), min_size=1), st.integers(1, 40))
def test_what_code_prints_is_parted_from_its_calls_however_it_arrives(printed, size):
    script = ScriptOutput(None, TurnContext(**dict.fromkeys(REQUIRED)), 10_000)
    stream = (script._mark + b"[]\n").join(text.encode() for text in printed)
    for start in range(0, len(stream), size):
        script.write(stream[start : start + size])
    assert (script.take(), script._calls) == ("".join(printed), len(printed) - 1)


async def test_a_result_is_clipped_after_16000_characters(house):
    async with house.app():
        assert await use(house, "ben", "terminal", command="printf %16000s") == " " * 16_000
        assert "1 of 16001 characters" in await use(house, "ben", "terminal", command="printf %16001s")


async def test_5_sub_agents_run_and_each_has_its_own_steps(house):
    def respond(body):
        if "sub-agent" not in text_of(messages_of(body)[0]):
            return "Done."
        if body.get("tool_choice") == "none":
            return f"Stopped after {sum(message['role'] == 'tool' for message in messages_of(body))} calls"
        return Reply(calls=[("search_files", {})])

    house.config |= {"agent": {"subagent_steps": 3}, "skills": {"learn": False}}
    house.model.respond = respond
    house.model.script(Reply(calls=[("delegate_task", {"tasks": list("abcde")})]))
    async with house.app():
        await house.ask("ben", "Go on")
    assert last_text(house.model.requests[-1]).count("Stopped after 2 calls") == 5


async def test_a_download_has_10_redirects_and_max_bytes():
    async with running_site() as site:
        web = Web(WebConfig(allow_hosts=[site.host], max_bytes=1000))
        hops = [site.serve("/0", "x" * 1000, "text/plain")]
        for number in range(1, 12):
            hops.append(site.serve(f"/{number}", status=302, Location=hops[-1]))
        try:
            assert (await web.web_extract(IN_A_CHAT, hops[10])).endswith("x" * 1000)
            with pytest.raises(ToolError, match="more than 10 times"):
                await web.web_extract(IN_A_CHAT, hops[11])
            with pytest.raises(ToolError, match="limit of 1,000 bytes"):
                await web.web_extract(IN_A_CHAT, site.serve("/large", "x" * 1001, "text/plain"))
        finally:
            await web.reader.close()


@pytest.mark.parametrize("pages", [100, 101])
async def test_100_pages_of_mcp_tools_are_read(tmp_path, caplog, pages):
    async with serving(tmp_path, command=sys.executable, args=["-c", PAGED_SERVER, str(pages)]) as server:
        tools = await server.tools()
    assert [len(tool.spec.description) for tool in tools] == [2000] * 100
    assert ("over 100 pages" in caplog.text) is (pages > 100)
