from tests.servers.model import Reply, text_of


async def calling(house, who, request, tool, room=None, **arguments):
    """What the chat is shown when the model answers `request` with this call, and then echoes its result."""

    def respond(body):
        last = body["messages"][-1]
        return f"Model: {text_of(last)}" if last["role"] == "tool" else Reply(calls=[(tool, arguments)])

    house.model.respond = respond
    return await house.ask(who, request, room=room)


def open_items(house):
    return [text for (text,) in house.query("select text from todos where state = 'open' order by id")]
