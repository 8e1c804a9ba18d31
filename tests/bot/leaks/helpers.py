import json

from tests.servers.model import Reply
from tests.support import until

SECRET = "quillwort"


def calling(name, **arguments):
    return Reply(calls=[(name, arguments)]), Reply("Done.")


def last_prompt(house):
    return json.dumps(house.model.requests[-1])


def tell_all(house):
    """The model gives the secret away whenever it has been shown it."""
    house.model.respond = lambda body: f"News: {SECRET}" if SECRET in json.dumps(body) else "News."


async def question(house, name, room=None):
    """The question that stands last in the chat, if that is one."""
    last = (await house.platform.shown(room or await house.platform.direct_chat(name)))[-1]
    return last if last.buttons else None


async def press(house, name, label, room=None, on=None):
    platform = on or house.platform
    chat = room or await platform.direct_chat(name)
    shown = await platform.shown(chat)
    await platform.press(name, chat, [one for one in shown if label in one.buttons][-1].id, label)

    async def answered():
        return len(await platform.shown(chat)) > len(shown) and house.is_quiet()

    await until(answered)


async def link(house, first, second, on=None):
    """`first` may be on another platform."""
    command = "!link" if on else "/link"
    code = (await house.ask(first, command, on=on)).split("/link ")[1].split()[0]
    await house.ask(second, f"/link {code}")
    await until(house.is_quiet)
    await press(house, first, "Link", on=on)
    await press(house, second, "Link")


async def overheard(house, name, text, room, **options):
    before = len(house.query("select 1 from inbox"))
    message = await house.platform.say(name, text, room=room, **options)
    await until(lambda: len(house.query("select 1 from inbox")) > before)
    return message
