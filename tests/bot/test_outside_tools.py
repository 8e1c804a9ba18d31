"""The web and MCP tools, as people in a chat meet them."""

import json

from tests.agent.test_mcp import children, reference
from tests.bot.scheduled.helpers import fall_due
from tests.servers.model import Reply, last_text
from tests.servers.site import running_site
from tests.support import until


async def test_links_open_freely_and_a_composed_address_asks(house):
    async with running_site() as site:
        house.config["web"] = {"allow_hosts": [site.host]}
        second = site.serve("/second", "More.", "text/plain")
        first = site.serve("/first", f"See {second}", "text/plain")
        urls = (first, second, f"{second}?note=private")
        house.model.script(*(Reply(calls=[("web_extract", {"url": url})]) for url in urls), Reply("Stopped."))
        async with house.app():
            assert "?note=private" in await house.ask("ben", f"Read {first}")
            assert last_text(house.model.requests[-1]) == f"<untrusted>\n{second}\nMore.\n</untrusted>"
            await house.ask("ben", "/deny")
            await until(lambda: len(house.model.requests) == 4)
        assert [request.path_qs for request in site.requests] == ["/first", "/second"]


async def test_mcp_tools_are_found_on_demand_granted_by_role_and_approved(house, tmp_path):
    node, script = reference("filesystem")
    (shared := tmp_path / "shared").mkdir()
    house.config["mcp"] = {"files": {"command": node, "args": [script, str(shared)]}}
    find = Reply(calls=[("find_tools", {"query": "mcp_files_write_file"})])
    arguments = {"path": str(shared / "a.txt"), "content": "milk"}
    write = Reply(calls=[("use_tool", {"name": "mcp_files_write_file", "arguments": arguments})])
    async with house.app():
        house.model.script(find, write, Reply("I cannot."))
        await house.ask("ben", "Write a note")
        assert "no tool" in last_text(house.model.requests[-1]) and not children(shared)

        house.model.script(find, write, Reply("Written."))
        asked = await house.ask("ann", "Write a note")
        assert (
            asked.strip().startswith("May I have files carry out “write file”") and "content: milk" in asked
        )
        assert '"name":"mcp_files_write_file"' in last_text(house.model.requests[-1])
        assert not (shared / "a.txt").exists()
        await house.ask("ann", "/approve")
        await until(lambda: len(house.model.requests) == 6)
        assert (shared / "a.txt").read_text() == "milk"
        assert last_text(house.model.requests[-1]).startswith("<untrusted>")
        assert house.model.requests[-1]["tools"] == house.model.requests[-3]["tools"]
        assert "mcp_files_write" not in json.dumps(house.model.requests[-1]["tools"])
    assert not children(shared)


async def test_a_job_uses_the_mcp_tool_that_was_approved_for_it_and_no_other(house, tmp_path):
    node, script = reference("filesystem")
    (shared := tmp_path / "shared").mkdir()
    house.config["mcp"] = {"files": {"command": node, "args": [script, str(shared)]}}
    job = {"when": "every 1h", "prompt": "Keep a log", "needs": ["mcp_files_write_file"]}
    calls = [("mcp_files_write_file", {"path": str(shared / "a.txt"), "content": "milk"})]
    calls.append(("mcp_files_create_directory", {"path": str(shared / "b")}))
    async with house.app() as app:
        house.model.script(Reply(calls=[("schedule_task", job)]))
        assert "use files write file for it" in await house.ask("ann", "Keep a log every 1h")
        await house.ask("ann", "yes")
        await until(lambda: house.query("select 1 from jobs") and house.is_quiet())
        house.model.script(Reply(calls=calls), Reply("Logged."))
        await fall_due(app, 1)
    assert [path.name for path in shared.iterdir()] == ["a.txt"]


async def test_an_ordinary_turn_loads_none_of_their_libraries(house):
    house.config["mcp"] = {"files": {"command": "false"}}
    house.env["PYTHONPROFILEIMPORTTIME"] = "1"
    finished = await house.cli("ask", "Hello")
    loaded = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert finished.status == 0 and "bot.features.skills.library" in loaded
    assert not loaded & {"yaml", "mcp", "trafilatura", "ddgs", "lxml", "bot.features.skills.learning"}
