from tests.servers.model import Reply, text_of
from tests.support import until


def always_call(house, tool, **arguments):
    """The model answers each message with this call, and then echoes its result."""

    def respond(body):
        last = body["messages"][-1]
        return f"Model: {text_of(last)}" if last["role"] == "tool" else Reply(calls=[(tool, arguments)])

    house.model.respond = respond


async def calling(house, who, request, tool, room=None, **arguments):
    always_call(house, tool, **arguments)
    return await house.ask(who, request, room=room)


async def press(house, who, label, room=None):
    """Presses the newest button with this label, and returns what Mynah then writes or rewrites."""
    chat = room or await house.platform.direct_chat(who)
    before = await house.platform.shown(chat)
    known = {(shown.id, shown.text) for shown in before}
    message = [shown for shown in before if label in shown.buttons][-1]
    await house.platform.press(who, chat, message.id, label)

    async def changed():
        return [one.text for one in await house.platform.shown(chat) if (one.id, one.text) not in known]

    async def answered():
        return await changed() and house.is_quiet()

    await until(answered)
    return "\n".join(await changed())


async def named_room(house, title, *people):
    room = await house.room(*people)
    await house.platform.name_room(room, title)
    return room


def open_items(house):
    return [text for (text,) in house.query("select text from todos where state = 'open' order by id")]
