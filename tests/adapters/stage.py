"""Plays the people and the model around a running Mynah, on any platform."""

import itertools
import re

from tests.servers.model import Reply, last_text
from tests.support import until

NUMBERED = re.compile(r"^\[(\d+)\] (.+)$", re.MULTILINE)


def labels(shown):
    """Of its buttons, or of the numbered lines that stand for them."""
    return shown.buttons or [label for _, label in NUMBERED.findall(shown.text)]


def words(shown):
    """Its text without the numbered lines."""
    return re.split(r"\n+\[\d+\] ", shown.text)[0]


async def choose(server, name, chat, shown, label, room=None):
    """Press the button, or type its number."""
    if shown.buttons:
        await server.press(name, chat, shown.id, label)
    else:
        [number] = [number for number, listed in NUMBERED.findall(shown.text) if listed == label]
        await server.say(name, number, room=room, thread=shown.thread, reply_to=shown.id)


class Stage:
    """A served platform whose model answers each question as the test that asked it chose."""

    def __init__(self, house):
        self.house, self.server = house, house.platform
        self._replies, self._numbers = {}, itertools.count()
        house.model.respond = self._respond

    def _respond(self, body):
        asked = re.findall(r"question\d+q", last_text(body))
        return self._replies[asked[-1]] if asked else Reply("Nothing to add.")

    def question(self, *reply, **options):
        text = f"question{next(self._numbers)}q"
        self._replies[text] = Reply(*reply, **options)
        return text

    def requests(self, question):
        return [str(body) for body in self.house.model.requests if question in last_text(body)]

    async def watch(self, name=None, *, room=None):
        await until(self.house.is_quiet)
        chat = room or await self.server.direct_chat(name)
        return Watch(self, chat, {shown.id for shown in await self.server.shown(chat)})


class Watch:
    """One chat, from now on."""

    def __init__(self, stage, chat, earlier):
        self.stage, self.chat, self._earlier = stage, chat, earlier

    async def new(self):
        return [shown for shown in await self.stage.server.shown(self.chat) if shown.id not in self._earlier]

    async def settled(self, ending):
        """The new messages, once `ending` stands in one of them and Mynah has nothing left to do."""

        async def done():
            return any(ending in shown.text for shown in await self.new()) and self.stage.house.is_quiet()

        await until(done)
        return await self.new()

    async def texts(self, ending):
        return [shown.text for shown in await self.settled(ending)]

    async def previewing(self, text):
        async def seen():
            return any(text in preview for preview in await self.stage.server.previews(self.chat))

        await until(seen)

    async def offered(self, label):
        """The newest message with that choice."""

        async def having_it():
            return [shown for shown in await self.new() if label in labels(shown)]

        return (await until(having_it))[-1]

    async def begun(self, question, text):
        """Until the reply shows, or where none can, until the model is writing it."""
        if self.stage.server.has_previews:
            await self.previewing(text)
        else:
            await until(lambda: self.stage.requests(question))
