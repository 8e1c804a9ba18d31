import asyncio
import json

from memory.postgres import scrub_log
from tests.bot.test_people import press
from tests.servers.model import Reply
from tests.support import until

CODE = "kq7391z"


async def traces(house, *words):
    """Those of the words that are in any file. Another process reads, as closing one here drops its locks."""
    if house.database and house.query(scrub_log.EXISTS):  # on a busy machine, a scrub outlasts its reply
        await until(lambda: not house.query("select 1 from scrub_state where wanted or begun"))
    patterns = [part for word in words or [CODE] for part in ("-e", word)]
    grep = await asyncio.create_subprocess_exec("grep", "-rahoF", *patterns, *house.folders(), stdout=-1)
    return set((await grep.communicate())[0].decode().splitlines())


async def erase(house, name):
    await house.ask(name, "/erase")
    said = await press(house, name, "Erase everything")
    assert "Everything is erased" in said
    return said


async def overhear(house, name, text, room):
    count = len(house.query("select id from inbox"))
    message = await house.platform.say(name, text, room=room)
    await until(lambda: len(house.query("select id from inbox")) > count)
    return message


async def using(house, name, text, /, tool, room=None, reply="Done.", **arguments):
    """A turn in which the model calls one tool."""
    house.model.script(Reply(calls=[("use_tool", {"name": tool, "arguments": arguments})]), Reply(reply))
    return await house.ask(name, text, room=room)


async def skill(house, person, room, **arguments):
    call = {"name": "skill_manage", "arguments": {"name": "rota"} | arguments}
    house.model.script(Reply(calls=[("use_tool", call)]), Reply("Saved."))
    await house.ask(person, "Save that", room=room)


async def delete(house, app, text):
    """As a platform reports that the message with this text was deleted."""
    found = (f"select source_id from {table} where text = :text" for table in ("messages", "room_lines"))
    [(source_id,)] = house.query(" union ".join(found), text=text)
    await app.channels["telegram"].deleted(source_id)
    await until(lambda: not house.query("select 1 from inbox where finished is null"))


def last_prompt(house):
    return json.dumps(house.model.requests[-1], ensure_ascii=False)


def said(house, role="user"):
    return [
        text for (text,) in house.query("select text from messages where role = :role order by id", role=role)
    ]
