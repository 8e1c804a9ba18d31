import asyncio
import hmac
import json
from contextlib import asynccontextmanager, closing
from functools import partial

import aiohttp
import pytest
from msgspec.structs import replace

from bot.features.hub import server as hub_server
from bot.features.hub.config import HubConfig
from bot.features.hub.service import Hub
from bot.features.skills.library import Library
from memory.identity import tokens
from memory.knowledge import hub, skills
from memory.scopes import OPERATOR, SHARED, Audience
from tests.bot.test_privacy import LOOKING_CALLS, live_and_erase, nosy_model
from tests.bot.web.conftest import serving
from tests.harness import House
from tests.memory.test_released_home import old  # noqa: F401
from tests.servers.model import Reply, last_text
from tests.servers.site import free_port
from tests.support import until

SECRET = "a hub secret of more than thirty-two characters"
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
        operator, own = await app.store.read(app.access.operator), Hub(app)
        reader = await app.store.write(own.add_token, operator, "reader", False, None)
        writer = await app.store.write(own.add_token, operator, "writer", True, None)
        expired = await app.store.write(own.add_token, operator, "old", True, -1)
        api = await app.store.write(tokens.issue, OPERATOR, "api")
        key = writer.partition(".")[0]
        await until(lambda: listening(port))
        for token, item, status in [
            ("", None, 401),
            (key, None, 401),
            (HubConfig(secret=SECRET.upper()).signed(key), None, 401),
            (expired, None, 401),
            (api, None, 401),
            (own.config.signed(api), None, 401),
            (reader, None, 200),
            (reader, note, 403),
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
            await own.publish(operator, hub.Item(**note | {"text": f"Use {SECRET}"}))


async def test_a_hub_holds_5000_items_of_200000_characters_and_6_mb_of_files(house):
    def item(name="n", text="t", size=0):
        return hub.Item(kind="note", name=name, summary="s", text=text, files={"a": bytes(size)})

    def fill(db):
        row = {"scope": SHARED, "publisher": "", "kind": "note", "summary": "s", "text": "t", "files": {}}
        db.execute(hub.items.insert(), [row | {"name": f"n{number}"} for number in range(4999)])

    house.config["hub"] = {"secret": SECRET}
    async with house.app() as app:
        await app.store.write(fill)
        operator = await app.store.read(app.access.operator)
        await Hub(app).publish(operator, item(text="t" * 200_000, size=6_000_000))
        for refused, cause in [
            (item(text="t" * 200_001), "200,000 characters"),
            (item(size=6 * 2**20), "6 MB of files"),
            (item("another"), "holds 5,000 items"),
        ]:
            with pytest.raises(hub.HubError, match=cause):
                await Hub(app).publish(operator, refused)
        with pytest.raises(hub.HubError, match="no item"):
            await Hub(app).get(10**30)


@pytest.mark.slow
async def test_a_hub_token_is_no_api_token(house):
    house.config["hub"] = {"secret": SECRET}
    token = (await house.cli("hub", "token", "add", "cottage", "--publish")).stdout.strip()
    async with serving(house) as web:
        for secret, status in [(token, 401), (token.partition(".")[0], 401), (await web.token(), 200)]:
            for path in ("/v1/models", "/metrics"):
                answer = await web.http.get(path, headers={"Authorization": f"Bearer {secret}"})
                assert answer.status_code == status
    assert "revoke it first" in (await house.cli("hub", "token", "add", "cottage")).stderr
    assert "no token 1" in (await house.cli("tokens", "revoke", 1)).stderr
    listed = json.loads((await house.cli("hub", "token", "list", "--json")).stdout)
    assert listed == [{"id": 1, "name": "cottage", "may_publish": True, "expires": None}]


async def test_a_token_of_the_first_release_still_works(old):  # noqa: F811
    signature = hmac.new(SECRET.encode(), b"mynah-hub:t1", "sha256").hexdigest()
    headers = {"Authorization": f"Bearer t1.{signature}"}
    old.config["hub"] = {"secret": SECRET, "port": (port := free_port())}
    async with old.app() as app, aiohttp.ClientSession(headers=headers) as client:
        app.tasks.spawn(hub_server.serve(app.store, Hub(app).config))
        await until(lambda: listening(port))
        for method, status in [("GET", 200), ("POST", 403)]:
            async with client.request(method, f"http://127.0.0.1:{port}/hub/items") as answer:
                assert answer.status == status


@pytest.mark.slow
async def test_nothing_is_published_unasked_and_erasure_reaches_the_own_hub(house):
    async def publish_every_fact(app):
        assert not house.query("select 1 from hub_items")
        operator = await app.store.read(app.access.operator)
        for number, scope in house.query("select id, scope from facts"):
            await Hub(app).publish_fact(replace(operator, audience=Audience(scope)), number)
        assert house.query("select 1 from hub_items")

    house.config["hub"] = {"secret": SECRET}
    house.model.respond = partial(
        nosy_model, looking=[*LOOKING_CALLS, ("hub_search", {"query": "locker code"})]
    )
    await live_and_erase(house, 0, before_erasure=publish_every_fact)
