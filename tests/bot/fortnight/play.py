"""Plays a home's days, against the answers that a model once wrote to the same requests."""

import json
import re
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from memory import inbox
from scheduler.config import JobsConfig
from scheduler.timetable import Timetable
from tests.servers.model import Reply
from tests.support import until

ZONE = "Europe/Berlin"
FIRST_DAY = datetime(2024, 3, 4, tzinfo=ZoneInfo(ZONE))  # a Monday


class Play:
    """Chats go by their person's name, and the one room by `ROOM`."""

    ROOM = "room"
    patience = 60  # seconds

    def __init__(self, house, clock, name):
        self.house, self.platform, self.clock = house, house.platform, clock
        self.answers_file = Path(__file__).with_name(f"{name}.json")
        self.answers = json.loads(self.answers_file.read_text())
        self.app = self.room = None
        self.cue = ""  # what set the model off
        self.request = ""  # the last one, as text
        self._calls = Counter()
        self._read = set()
        self.platform.follows_clock = True
        house.model.respond = self.respond
        house.config["jobs"] = {"timezone": ZONE}

    def respond(self, body):
        self.request = json.dumps(body, ensure_ascii=False)
        self._calls[self.cue] += 1
        return self.answer(body, self._calls[self.cue] - 1)

    def answer(self, body, place):
        return Reply(**self.answers[self.cue][place])

    def check(self, holds, what):
        assert holds, f"after {self.cue!r}: {what}"

    async def at(self, day, time):
        """Move the clock on, and let what falls due run."""
        hour, minute = map(int, time.split(":"))
        self.cue = f"day {day}, {time}"
        self.clock.move_to((FIRST_DAY + timedelta(day - 1, hours=hour, minutes=minute)).timestamp())
        await Timetable(self.app.store, JobsConfig(timezone=ZONE)).claim()
        await self._rest()

    async def says(self, who, text, *expected, here=False, **options):
        """To Mynah, in the direct chat or `here` in the room. The reply must match each pattern."""
        self.cue = f"{who}: {text}"
        chat = self.ROOM if here else who
        await self.gets(chat)
        room = self.room if here else None
        if text.startswith("/"):
            await self.platform.command(who, text, room=room)
        else:
            await self.platform.say(who, text, room=room, mention=here, **options)
        return await self._reply(chat, expected)

    async def chats(self, who, text, **options):
        """In the room, and not to Mynah."""
        self.clock.shift(20)
        return await self.platform.say(who, text, room=self.room, **options)

    async def presses(self, who, label, *expected, here=False):
        self.cue = f"{self.cue}, and {who} presses {label}"
        chat = self.ROOM if here else who

        async def having_it():  # on Matrix a message's buttons follow it
            return [one for one in await self._shown(chat) if label in one.buttons]

        message = (await until(having_it, 20))[-1]
        await self.gets(chat)
        await self.platform.press(who, await self._id(chat), message.id, label)
        return await self._reply(chat, expected)

    async def gets(self, chat, *expected):
        """All that is new or changed there since the last look."""
        new = await self._unread(chat)
        self._read |= {(chat, one.id, one.text) for one in new}
        text = "\n".join(one.text for one in new)
        for pattern in expected:
            self.check(re.search(pattern, text, re.DOTALL), f"{chat} got no {pattern!r}, but {text!r}")
        return text

    async def hears_nothing(self, *chats):
        for chat in chats:
            self.check(not (text := await self.gets(chat)), f"{chat} got {text!r}")

    def model_saw(self, *words, but_not=()):
        """The answers are fixed, so a right one proves nothing unless the request held its grounds."""
        for word in (*words, *but_not):
            self.check((word in self.request) == (word in words), f"{word!r} and the request")

    async def _reply(self, chat, expected):
        await until(lambda: self._unread(chat), self.patience)
        await self._rest()
        self.clock.shift(20)
        return await self.gets(chat, *expected)

    async def _rest(self):
        async def is_at_rest():
            asking = {turn for (turn,) in self.house.query("select turn from questions where answer is null")}
            waiting = await self.app.store.read(inbox.unfinished)
            return self.house.is_quiet() and all(turn.id in asking for turn in waiting)

        await until(is_at_rest, self.patience)

    async def _id(self, chat):
        return self.room if chat == self.ROOM else await self.platform.direct_chat(chat)

    async def _shown(self, chat):
        return await self.platform.shown(await self._id(chat))

    async def _unread(self, chat):
        return [one for one in await self._shown(chat) if (chat, one.id, one.text) not in self._read]
