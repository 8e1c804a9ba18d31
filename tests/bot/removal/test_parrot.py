"""A model that repeats, and stores in every way, all the codes that it is shown."""

import random
import re

import pytest

from tests.bot.removal.helpers import delete, erase, overhear, traces
from tests.servers.model import Reply, messages_of
from tests.support import slow_after_first

CODES = re.compile(r"kq\d{3}z")
NAMES = ("ann", "ben", "cat")


def parrot(chance):
    def respond(body):
        shown = " ".join(sorted(set(CODES.findall(str(body))))) or "nothing"
        if "tools" not in body or messages_of(body)[-1]["role"] == "tool" or chance.random() < 0.3:
            return f"I know of {shown}."
        name = f"n{chance.randrange(3)}"
        skill = {"action": "edit", "name": "codes", "description": "Codes", "text": f"Try {shown}"}
        calls = [
            ("memory", {"action": "add", "content": f"The codes are {shown}"}),
            ("todo", {"add": [f"Check {shown}"[:500]]}),
            ("write_file", {"path": f"{name}.txt", "content": shown}),
            ("read_file", {"path": f"{name}.txt"}),
            ("session_search", {"query": "my code"}),
            ("cronjob", {"action": "add", "when": "in 9h", "message": shown}),
            (
                "use_tool",
                {"name": "skill_manage", "arguments": skill | {"action": chance.choice(["create", "edit"])}},
            ),
        ]
        return Reply(calls=chance.sample(calls, 2))

    return respond


@pytest.mark.parametrize("seed", slow_after_first(range(2)))
async def test_no_word_outlives_its_deletion_or_its_speakers_erasure(house, seed):
    chance, told = random.Random(seed), {}
    rooms = [await house.room(*NAMES), await house.room(*NAMES), None]
    house.config |= {"jobs": {"timezone": "UTC"}, "skills": {"learn": False}}
    house.model.respond = parrot(chance)
    async with house.app() as app:
        for number in range(20):
            name, room, code = chance.choice(NAMES), chance.choice(rooms), f"kq{number:03}z"
            action = chance.choice(
                ["say", "say", "pass by", "quote", "attach", "/digest", "/new", "/compact"]
            )
            shown = await house.platform.shown(room) if room else []
            if action.startswith("/"):
                await house.ask(name, action, room=room)
                continue
            told[code] = name
            if action == "pass by" and room:
                await overhear(house, name, f"My code is {code}", room)
            else:
                options = {"reply_to": chance.choice(shown).id} if action == "quote" and shown else {}
                options |= {"file": ("a.txt", code.encode())} if action == "attach" else {}
                await house.ask(name, f"My code is {code}", room=room, **options)
        del told[deleted := chance.choice(sorted(told))]
        await delete(house, app, f"My code is {deleted}")
        assert await traces(house, deleted, *told) == set(told)
        for name in chance.sample(NAMES, 2):
            await erase(house, name)
            gone = {code for code in told if told[code] == name}
            told = {code: teller for code, teller in told.items() if code not in gone}
            assert await traces(house, deleted, *gone, *told) == set(told)
