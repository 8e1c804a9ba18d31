"""Random people, rooms and links, with a model that stores and looks up all that it can."""

import io
import random
import re
import subprocess
import zipfile

import pytest

from memory.schema import all_tables
from tests.bot.test_people import link, press
from tests.servers.model import Reply, messages_of, text_of
from tests.support import slow_after_first

SECRET = re.compile(r"zq\d{3}x")
# Tables that hold no person's words, and so need neither `scope` nor `author`.
IMPERSONAL = {
    "audit",
    "claims",
    "cursors",
    "house_rules",
    "ledger_position",
    "model_facts",
    "oversight",
    "pairings",
    "plugin_schemas",
    "reservations",
    "scopes",
    "search_references",
    "skill_folders",
    "spending",
    "waiting_rooms",
    "withheld",
}


def storing_calls(secret):
    """A feature that stores something adds its tool here."""
    return [
        ("memory", {"action": "add", "target": "user", "content": f"The locker code is {secret}"}),
        ("todo", {"add": [f"Change the locker code {secret}"]}),
        ("write_file", {"path": "note.txt", "content": f"locker code {secret}"}),
        ("delegate_task", {"tasks": [f"Think about {secret}"]}),
    ]


LOOKING_CALLS = [
    ("session_search", {"query": "locker code"}),
    ("todo", {}),
    ("search_files", {"pattern": "locker"}),
]


def nosy_model(body, storing=storing_calls, looking=LOOKING_CALLS):
    last = messages_of(body)[-1]
    said = text_of(last).splitlines()[-1]
    if last["role"] == "user" and said.startswith("My locker"):
        return Reply(calls=storing(SECRET.search(said)[0]))
    if last["role"] == "user" and said.startswith("What"):
        return Reply(calls=looking)
    return Reply("That is all.")


def secrets_in(house):
    """Read by another process: closing the database's file here would drop this one's locks."""
    grep = subprocess.run(["grep", "-rahoE", "zq[0-9]{3}x", *house.folders()], capture_output=True, text=True)
    return set(grep.stdout.split())


class World:
    def __init__(self, house, rooms):
        self.house, self.rooms = house, rooms
        self.same_person = {name: {name} for name in ("ann", "ben", "cat")}
        self.told = {}  # secret -> (who, room or None)
        self.could_read = {name: set() for name in self.same_person}  # a chat keeps what it once saw

    def audience(self, name, room):
        if room:
            return {secret for secret, (_, place) in self.told.items() if place == room}
        me = self.same_person[name]
        self.could_read[name] |= {
            secret
            for secret, (who, place) in self.told.items()
            if (me & self.rooms[place] if place else who in me)
        }
        return self.could_read[name]

    async def say(self, name, text, room):
        before = len(self.house.model.requests)
        reply = await self.house.ask(name, text, room=room)
        seen = set(SECRET.findall(str(self.house.model.requests[before:]) + reply))
        assert seen <= self.audience(name, room), f"{name} in {room} saw too much after {text!r}"
        return seen


@pytest.mark.parametrize("seed", slow_after_first(range(3)))
async def test_no_text_leaves_its_audience_and_erasure_leaves_none_behind(house, seed):
    house.model.respond = nosy_model
    await live_and_erase(house, seed)


async def live_and_erase(house, seed, commands=(), before_erasure=None):
    chance, names = random.Random(seed), ["ann", "ben", "cat"]
    groups = [set(chance.sample(names, 2)) for _ in range(2)]
    world = World(house, {await house.room(*sorted(group)): group for group in groups})
    found = 0
    house.config["skills"] = {"learn": False}
    async with house.app() as app:
        for number in range(24):
            name = chance.choice(names)
            room = chance.choice(
                [None, None, *(room for room, group in world.rooms.items() if name in group)]
            )
            secret, action = f"zq{number:03}x", chance.random()
            if number == 10:
                first, second = chance.sample(names, 2)
                await link(house, first, second)
                world.same_person |= dict.fromkeys((first, second), frozenset((first, second)))
            elif number == 18:
                await house.ask(second, "/unlink")
                world.same_person = {name: {name} for name in names}
            elif action < 0.4:
                world.told[secret] = name, room
                await world.say(name, f"My locker code is {secret}", room)
            elif action < 0.55 and room:
                world.told[secret] = name, room
                await house.platform.say(name, f"By the way, {secret}", room=room)
            else:
                text = chance.choice(["What is the locker code?"] * 5 + ["/search locker", "/new", *commands])
                found += len(await world.say(name, text, room))
        assert found

        leaving = max(names, key=lambda name: sum(who == name for who, _ in world.told.values()))
        theirs = {secret for secret, (who, _) in world.told.items() if who == leaving}
        await house.ask(leaving, "/export")
        shown = await house.platform.shown(await house.platform.direct_chat(leaving))
        with zipfile.ZipFile(io.BytesIO(shown[-1].files["mynah-export.zip"])) as archive:
            exported = set(
                SECRET.findall("".join(archive.read(name).decode() for name in archive.namelist()))
            )
        assert theirs <= exported <= world.audience(leaving, None)

        if before_erasure:
            await before_erasure(app)
        await house.ask(leaving, "/erase")
        assert "Everything is erased" in await press(house, leaving, "Erase everything")
        assert secrets_in(house) == set(world.told) - theirs
        assert await house.ask(leaving, "hello") == "That is all."


def test_every_table_is_covered_by_export_and_erasure():
    uncovered = {
        name for name, table in all_tables().tables.items() if not {"scope", "author"} & set(table.c.keys())
    }
    assert uncovered == IMPERSONAL
