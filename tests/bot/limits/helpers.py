import re
from contextlib import asynccontextmanager

from tests.bot.test_people import press
from tests.servers.model import Reply, last_text


@asynccontextmanager
async def family(house, prepare=None):
    """Ann is the admin, Ben a member and Cat a child."""
    async with house.app(prepare) as app:
        await make_child(house)
        yield app


async def make_child(house):
    for name in ("ben", "cat"):
        await house.ask(name, "/whoami")
    await house.ask("ann", "/role Cat child")


def offered(house):
    return {tool["function"]["name"] for tool in house.model.requests[-1]["tools"]}


def system(house):
    return house.model.requests[-1]["messages"][0]["content"]


async def say(house, who, text="Hello", **options):
    house.model.script("Fine.")
    return await house.ask(who, text, **options)


async def result_of(house, who, name, room=None, **arguments):
    house.model.script(Reply(calls=[(name, arguments)]), "Done.")
    await house.ask(who, "Go on", room=room)
    return last_text(house.model.requests[-1])


async def erase(house, who):
    await house.ask(who, "/erase")
    assert "erased" in await press(house, who, "Erase everything")


async def link(house, first, second):
    code = re.search(r"/link (\S+)", await house.ask(first, "/link"))[1]
    if "Is " not in (answer := await house.ask(second, f"/link {code}")):
        return answer
    await house.ask(first, f"/link confirm {code}")
    return await house.ask(second, f"/link confirm {code}")
