import re

from tests.servers.model import Reply, messages_of, text_of
from tests.support import until


def write(house, path, body="Do your part.", **header):
    file = house.home / f"{path}.md"
    file.parent.mkdir(exist_ok=True)
    lines = [f"{key}: {value}" for key, value in ({"description": f"The {file.stem}"} | header).items()]
    file.write_text("\n".join(["---", *lines, "---", body]))
    return file


def system(body):
    return text_of(messages_of(body)[0])


def who(body):
    found = re.match(r"Your name is ([\w-]+)", system(body))
    return found[1] if found else "mynah"


def tools(body):
    return {tool["function"]["name"] for tool in body.get("tools", ())}


def asked_of(house, name):
    return [body for body in house.model.requests if who(body) == name]


def hand_off(*work):
    return Reply(calls=[("hand_off", {"work": [{"to": to, "task": task} for to, task in work]})])


def board(action, **arguments):
    return Reply(calls=[("task_board", {"action": action} | arguments)])


async def shown(house, name, words, room=None):
    async def found():
        return next((text for text in await house.texts(name, room=room) if words in text), None)

    return await until(found)
