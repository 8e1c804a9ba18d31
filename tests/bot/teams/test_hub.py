import asyncio
import json
import sys
from contextlib import asynccontextmanager, closing

import aiohttp
import pytest
from mcp import Client, StdioServerParameters

from bot.features.hub import server as hub_server
from bot.features.hub.service import Hub, signed
from bot.features.skills.library import Library
from memory.knowledge import hub, skills
from memory.scopes import OPERATOR
from tests.bot.teams.helpers import SECRET
from tests.harness import House
from tests.servers.model import Reply, last_text
from tests.servers.site import free_port
from tests.support import until

SKILL = skills.Content(
    'Descale the "kettle": use acid', "Boil it with citric acid.", {"scripts/t.py": "print(1)"}
)


async def listening(port):
    try:
        _, writer = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        return False
    writer.close()
    return True


@asynccontextmanager
async def relay(port, crossed):
    """Passes connections on to the hub, and keeps all that is sent to it."""

    async def copy(reader, writer, kept):
        with closing(writer):
            while data := await reader.read(65536):
                kept += data
                writer.write(data)

    async def connect(reader, writer):
        answers, onward = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(
            copy(reader, onward, crossed), copy(answers, writer, bytearray()), return_exceptions=True
        )

    async with await asyncio.start_server(connect, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


async def test_two_installs_share_a_skill_and_nothing_unpublished_crosses(house, tmp_path):
    (tmp_path / "other").mkdir()
    other, port, crossed = House(tmp_path / "other/home", house.model), free_port(), bytearray()
    other.config["hub"] = {"secret": SECRET, "port": port}
    token = (await other.cli("hub", "token", "add", "cottage", "--publish")).stdout.strip()
    (other.home / "bins.md").write_text("The bins go out on Monday.")
    (other.home / "private.md").write_text("- The bins hide the key zq002x")
    assert not (await other.cli("hub", "publish", "note", other.home / "bins.md")).status
    assert not (await other.cli("memory", "import", other.home / "private.md")).status
    async with other.serve(), relay(port, crossed) as url:
        await until(lambda: listening(port))
        house.config["hub"] = {"url": url, "token": token}
        async with house.app() as app:
            await house.ask("ann", "/remember The safe's code is zq001x")
            [(ann,)] = house.query("select scope from facts")
            await app.store.write(skills.save, ann, "descale", SKILL, "learned", author=ann)
            await app.get(Library).refresh()
            assert "needs the admin role" in await house.ask("ben", "/hub publish skill descale")
            assert "Published as item 2" in await house.ask("ann", "/hub publish skill descale")
            assert "Another install published" in await house.ask("ann", "/hub withdraw 1")

            searches = [{"query": "bins zq001x"}, {"id": 1}, {"query": "kettle"}, {"id": 73001}]
            house.model.script(*(Reply(calls=[("hub_search", search)]) for search in searches))
            await house.ask("ann", "When do the bins go out?")
            found, whole, summary, unknown = map(last_text, house.model.requests[-4:])
            assert found == "<untrusted>\n1. note bins: The bins go out on Monday.\n</untrusted>"
            assert whole == "<untrusted>\nThe bins go out on Monday.\n</untrusted>"
            assert "2. skill descale" in summary and "citric" not in summary and "no item" in unknown

            assert not (await other.cli("hub", "token", "revoke", "cottage")).status
            assert "refused the token" in await house.ask("ann", "/hub withdraw 2")
    assert b"citric" in crossed and b"zq001x" not in crossed and b"73001" not in crossed
    assert "zq002x" not in str(house.model.requests)

    assert not (await other.cli("hub", "install", 2)).status
    assert (other.home / "skills/descale/scripts/t.py").read_text() == "print(1)"
    listed = json.loads((await other.cli("skills", "list", "--json")).stdout)
    [installed] = [skill for skill in listed if skill["name"] == "descale"]
    assert (installed["description"], installed["trust"]) == (SKILL.description, "community")


async def test_the_hub_refuses_bad_tokens_and_bad_items(house):
    house.config["hub"] = {"secret": SECRET, "port": (port := free_port())}
    note = {"kind": "note", "name": "n", "summary": "s", "text": "t"}
    async with house.app() as app, aiohttp.ClientSession(f"http://127.0.0.1:{port}") as client:
        app.tasks.spawn(hub_server.serve(app.store, Hub(app).config))
        for name, may_publish, expires in [
            ("reader", False, None),
            ("writer", True, None),
            ("old", True, 1.0),
        ]:
            await app.store.write(hub.add_token, hub.Token(name, name, may_publish, expires))
        await until(lambda: listening(port))
        writer = signed(SECRET, "writer")
        for token, item, status in [
            ("", None, 401),
            ("writer", None, 401),
            (signed("another secret", "writer"), None, 401),
            (signed(SECRET, "old"), None, 401),
            (signed(SECRET, "reader"), None, 200),
            (signed(SECRET, "reader"), note, 403),
            (writer, note | {"name": "../n"}, 400),
            (writer, note | {"text": "t" * 200_001}, 400),
            (writer, note | {"publisher": ""}, 200),
            (writer, note, 200),
        ]:
            headers = {"Authorization": f"Bearer {token}"}
            async with client.request(
                "POST" if item else "GET", "/hub/items", json=item, headers=headers
            ) as answer:
                assert answer.status == status, (token, await answer.text())
        assert [item.publisher for item in await Hub(app).search("")] == ["writer"]
        with pytest.raises(hub.HubError, match="keys or tokens"):
            await Hub(app).publish(hub.Item(**note | {"text": f"Use {SECRET}"}))


async def test_mcp_serve_offers_one_persons_memory_and_skills(house):
    async with house.app() as app:
        await house.ask("ben", "/remember My editor is Helix")
        await house.ask("cat", "/remember My editor is Emacs")
        [(ben,), _] = house.query("select scope from facts order by id")
        await app.store.write(skills.save, ben, "descale", SKILL, "learned")
        await app.store.write(skills.save, OPERATOR, "not-bens", SKILL, "learned")
    arguments = ["-m", "bot", "mcp", "serve", "--person", "ben", "--write"]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=house.env)) as client:

        async def call(name, **arguments):
            return (await client.call_tool(name, arguments)).content[0].text

        assert await call("search_memory", query="editor") == "Fact: My editor is Helix"
        listed = await call("list_skills")
        assert "descale" in listed and "not-bens" not in listed
        assert "no such skill" in (await client.call_tool("read_skill", {"name": "not-bens"})).content[0].text
        assert await call("remember", fact="Ben indents with tabs") == "Saved."
        assert "tabs" in await call("search_memory", query="indents")
        read = await client.call_tool("read_skill", {"name": "descale", "file": "scripts/t.py"})
        assert read.content[0].text == "print(1)"
