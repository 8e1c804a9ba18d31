import pytest

from tests.bot.connections.support import call, places_with, press
from tests.servers.site import running_site
from tests.support import require_program

SKILL = """\
---
name: boards
description: List the user's boards
required_environment_variables: [BOARDS_KEY]
---
Run `curl "https://api.boards.test/1/me?key=$BOARDS_KEY"`. See https://docs.boards.test, and https://docs.boards.test/x.
"""
KEY = "k3y-it's-$(secret)"


@pytest.fixture(params=["bubblewrap", "sandlock"])
async def site(house, request):
    require_program("bwrap", "apt install bubblewrap")
    require_program("curl", "apt install curl")
    house.config |= {"sandbox": {"backend": request.param}, "web": {"allow_hosts": ["127.0.0.0/8"]}}
    house.family = await house.room("ann", "ben")
    (folder := house.home / "skills" / "boards").mkdir(parents=True)
    (folder / "SKILL.md").write_text(SKILL)
    async with running_site() as site:
        site.serve("/me", "Two boards")
        yield site


async def test_a_skill_says_how_to_connect_its_key_and_only_its_owners_command_gets_it(house, site):
    fetch = {
        "command": f'curl -s -H "Key: $BOARDS_KEY" {site.url("/me")}; echo " $BOARDS_KEY"',
        "network": True,
    }
    async with house.app():
        assert "/connect key BOARDS_KEY api.boards.test" in await call(
            house, "ben", "skill_view", name="boards"
        )
        assert "can reach only 127.0.0.1" in await house.ask(
            "ben", f"/connect key BOARDS_KEY 127.0.0.1 {KEY}"
        )
        assert "is set in a terminal command" in await call(house, "ben", "skill_view", name="boards")
        await house.ask("ben", "/connections lend 1", room=house.family)
        assert "cannot be lent" in (await house.texts("ben"))[-1]
        await call(house, "ben", "terminal", **fetch)
        assert "Two boards [redacted]" in await press(house, "ben", "Always")
        await call(house, "cat", "terminal", **fetch)
        await press(house, "cat", "Once")
    assert [request.headers.get("Key") for request in site.requests] == [KEY, None]
    assert not places_with(house, "k3y-it")


async def test_a_command_with_a_key_reaches_no_other_host_even_one_that_is_approved(house, site):
    async with house.app():
        await house.ask("ben", f"/connect key BOARDS_KEY 127.0.0.2 {KEY}")
        await call(house, "ben", "terminal", command="true", network=True, hosts=["127.0.0.1", "127.0.0.2"])
        await press(house, "ben", "Always")
        command = f'curl -s -H "Key: $BOARDS_KEY" {site.url("/me")}'
        for options in ({"network": True}, {"network": True, "hosts": ["127.0.0.1", "127.0.0.2"]}, {}):
            assert "no hosts but ['127.0.0.2']" in await call(
                house, "ben", "terminal", command=command, **options
            )
        hidden = await call(house, "ben", "terminal", command=command, network=True, hosts=["127.0.0.2"])
        assert "127.0.0.1 is not among the approved hosts" in hidden or "exit code 7" in hidden
        plain = await call(
            house, "ben", "terminal", command="env | grep -c BOARDS", network=True, hosts=["127.0.0.2"]
        )
    assert not site.requests and "\n0\n" in plain
