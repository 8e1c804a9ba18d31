import sys

import pytest

from tests.bot.connections.support import call, exported, link_in, places_with
from tests.servers.tracker import Tracker

STDIO = """
import os
from mcp.server import MCPServer

server = MCPServer("local")
server.tool("whose")(lambda: f"{os.environ['OWN_TOKEN'][:3]} has {os.environ['OWN_TOKEN']}")
server.run()
"""


@pytest.fixture
async def tracker(house, authorisation):
    async with Tracker(authorisation) as server:
        server.notes |= {"ann": ["Ann's review"], "ben": ["Ben's raise"], "shared": ["Lunch rota"]}
        house.config["mcp"] = {"tracker": {"url": server.url, "personal": True}}
        yield server


async def sign_in(house, authorisation, who):
    link = link_in(await house.ask(who, "/connect tracker"))
    return await house.ask(who, authorisation.sign_in(link, who))


async def test_two_members_each_have_their_own_account_at_one_server(house, authorisation, tracker):
    room = await house.room("ann", "ben")
    async with house.app():
        assert "/connect tracker" in await call(house, "ben", "find_tools", query="my notes")
        assert "tracker is connected" in await sign_in(house, authorisation, "ann")
        assert "is connected" in await house.ask(
            "ben", f"/connect tracker {authorisation.personal_token('ben')}"
        )
        assert "Ann's review ([redacted])" in await call(house, "ann", "mcp_tracker_my_notes")
        assert "Ben's raise ([redacted])" in await call(house, "ben", "mcp_tracker_my_notes")
        assert "There is no tool" in await call(house, "cat", "mcp_tracker_my_notes")
        assert "There is no tool" in await call(house, "ann", "mcp_tracker_my_notes", room=room)
        await house.ask("ann", "/connections lend tracker", room=room)
        assert "Ann's review ([redacted])" in await call(house, "ben", "mcp_tracker_my_notes", room=room)
        await house.ask("ben", "/connections remove tracker")
        assert "There is no tool" in await call(house, "ben", "mcp_tracker_my_notes")
        export = await exported(house, "ann")
    assert not places_with(house, *authorisation.secrets)
    assert not any(secret in export for secret in authorisation.secrets)


@pytest.mark.slow
async def test_a_sign_in_outlasts_a_restart_renews_itself_and_tells_once_when_it_ends(
    house, authorisation, tracker
):
    async with house.app():
        link = link_in(await house.ask("ben", "/connect tracker"))
    async with house.app():
        await house.ask("cat", "/connect tracker")
        ending = authorisation.sign_in(link, "ben")
        assert "not your latest" in await house.ask("cat", ending)
        assert "is connected" in await house.ask("ben", ending)
    async with house.app():
        for _ in range(2):
            authorisation.access_tokens.clear()
            assert "Ben's raise" in await call(house, "ben", "mcp_tracker_my_notes")
        authorisation.revoke("ben")
        for _ in range(3):
            assert "has expired" in await call(house, "ben", "mcp_tracker_my_notes")
        assert sum("I can no longer sign in" in text for text in await house.texts("ben")) == 1
        assert "is connected" in await sign_in(house, authorisation, "ben")
        assert "Ben's raise" in await call(house, "ben", "mcp_tracker_my_notes")


async def test_an_own_account_takes_the_place_of_the_operators_and_a_role_still_holds(
    house, authorisation, tracker
):
    login = {"Authorization": f"Bearer {authorisation.personal_token('shared')}"}
    house.config["mcp"] = {"tracker": {"url": tracker.url, "headers": login}}
    async with house.app():
        assert "needs the admin role" in await house.ask("ben", "/connect tracker")
        assert "Lunch rota" in await call(house, "ann", "mcp_tracker_my_notes")
        assert "does not accept that token" in await house.ask("ann", "/connect tracker wrong-token")
        await sign_in(house, authorisation, "ann")
        assert "Ann's review" in await call(house, "ann", "mcp_tracker_my_notes")


async def test_a_server_that_turns_out_to_want_a_sign_in_says_how(house, tracker):
    house.config["mcp"] = {"tracker": {"url": tracker.url}}
    async with house.app():
        assert "send /connect tracker" in await call(house, "ann", "find_tools", query="notes")


@pytest.mark.slow
async def test_a_local_server_runs_once_for_each_person_with_their_token(house):
    server = {"command": sys.executable, "args": ["-c", STDIO], "token_variable": "OWN_TOKEN"}
    house.config["mcp"] = {"local": server | {"read_only": ["whose"]}}
    async with house.app():
        assert "Send your own token" in await house.ask("ann", "/connect local")
        await house.ask("ann", "ann-token-123")
        await house.ask("ben", "/connect local ben-token-456")
        for who in ("ann", "ben"):
            assert f"{who} has [redacted]" in await call(house, who, "mcp_local_whose")
    assert not places_with(house, "ann-token-123", "ben-token-456")
