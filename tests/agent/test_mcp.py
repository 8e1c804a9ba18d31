"""Against the protocol's reference servers, which are written in TypeScript on another SDK."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

import psutil
import pytest

from agent import processes
from agent.tools.base import ToolError
from bot.features.mcp.config import McpConfig
from bot.features.mcp.server import Server
from tests.servers.site import free_port
from tests.support import TEST_CACHE, missing, require_program, until


def reference(name):
    node = require_program("node", "apt install nodejs")
    script = TEST_CACHE / f"mcp/node_modules/@modelcontextprotocol/server-{name}/dist/index.js"
    if not script.exists():
        missing(f"needs: npm install --prefix {TEST_CACHE}/mcp @modelcontextprotocol/server-{name}")
    return node, str(script)


def children(marker):
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            found += [child] if str(marker) in child.cmdline() else []
    return found


@asynccontextmanager
async def serving(home, **settings):
    server = Server("ref", McpConfig(**settings), home)
    try:
        yield server
    finally:
        await server.close()


async def tools_of(server):
    return {tool.name.removeprefix("mcp_ref_"): tool for tool in await server.tools()}


async def test_a_stdio_server_starts_on_first_use_and_again_after_it_dies(tmp_path):
    node, script = reference("filesystem")
    note = str(tmp_path / "note.txt")
    async with serving(tmp_path, command=node, args=[script, str(tmp_path)]) as server:
        assert not children(tmp_path)
        tools, _ = await asyncio.gather(tools_of(server), server.tools())
        read, write = tools["read_text_file"], tools["write_file"]
        assert (read.effect, read.approval, read.rare, read.untrusted) == ("read", None, True, True)
        assert write.effect == "execute" and "note.txt" in write.approval(None, {"path": note}).action
        assert (await read.function(None, path=note)).failed

        (process,) = children(tmp_path)
        process.kill()
        assert not (await write.function(None, path=note, content="milk")).failed
        (process,) = children(tmp_path)
        process.kill()
        assert (await read.function(None, path=note)).text == "milk"
    assert not children(tmp_path)


@pytest.mark.slow
async def test_a_stdio_server_that_hangs_is_replaced(tmp_path, monkeypatch):
    node, script = reference("filesystem")
    (note := tmp_path / "note.txt").write_text("milk")
    async with serving(tmp_path, command=node, args=[script, str(tmp_path)]) as server:
        read = (await tools_of(server))["read_text_file"]
        (process,) = children(tmp_path)
        process.suspend()
        monkeypatch.setattr(processes, "STALL_SECONDS", 0.2)
        assert (await read.function(None, path=str(note))).text == "milk"
        assert not process.is_running()


async def test_a_server_gets_no_secrets_and_a_slow_call_ends(tmp_path, monkeypatch):
    node, script = reference("everything")
    monkeypatch.setenv("MODEL_KEY", "secret")
    offered = ["get-env", "trigger-long-running-operation", "get-tiny-image"]
    settings = {"command": node, "args": [script, "stdio"], "env": {"GIVEN": "yes"}, "tools": offered}
    async with serving(tmp_path, **settings, read_only=["get-env"]) as server:
        tools = await tools_of(server)
        assert {name: tool.effect == "read" for name, tool in tools.items()} == {
            n: n == "get-env" for n in offered
        }
        with pytest.raises(ToolError, match="outcome is unknown"):
            await server._connection.request(
                lambda client: client.call_tool("trigger-long-running-operation", {"duration": 100}, 0.2)
            )
        environment = json.loads((await tools["get-env"].function(None)).text)
        assert environment["GIVEN"] == "yes" and "MODEL_KEY" not in environment


@asynccontextmanager
async def over_http(port, folder, transport="streamableHttp"):
    node, script = reference("everything")
    # The server has no setting for its interface.
    (folder / "loopback.cjs").write_text(
        "const s = require('net').Server.prototype, listen = s.listen;"
        "s.listen = function (port, done) { return listen.call(this, port, '127.0.0.1', done) }"
    )
    log = folder / "http.log"
    with log.open("w") as output:
        arguments = ["-r", folder / "loopback.cjs", script, transport]
        process = await asyncio.create_subprocess_exec(
            node, *arguments, env={"PORT": str(port)}, stdout=output, stderr=output
        )
    try:
        await until(lambda: f"port {port}" in log.read_text())
        yield
    finally:
        process.kill()
        await process.wait()


async def test_an_http_server_that_restarts_is_found_again(tmp_path):
    port = free_port()
    async with serving(tmp_path, url=f"http://127.0.0.1:{port}/mcp", read_only=["echo"]) as server:
        async with over_http(port, tmp_path):
            tools = await tools_of(server)
            assert "one" in (await tools["echo"].function(None, message="one")).text
        async with over_http(port, tmp_path):
            assert "5" in (await tools["get-sum"].function(None, a=2, b=3)).text
        with pytest.raises(ToolError, match="did not start"):
            await tools["echo"].function(None, message="two")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"command": "no-such-program"}, "no-such-program"),
        ({"command": "false"}, "its output is in"),
        ({"command": "sh", "args": ["-c", "cat >/dev/null"], "start_timeout": 0.2}, "took too long"),
    ],
)
async def test_a_server_that_cannot_start_is_logged_and_not_retried_at_once(
    tmp_path, caplog, settings, cause
):
    async with serving(tmp_path, **settings) as server:
        assert await server.tools() == await server.tools() == []
    assert caplog.text.count("MCP server ref failed") == 1 and cause in caplog.text
