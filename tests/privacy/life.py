"""One short life of a new home: a real `App`, the Telegram server, the parrot, and the oracle watching."""

import asyncio
import logging
import random
import re
import tempfile
import time
from contextlib import AsyncExitStack, closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import time_machine

from agent.models import budget
from bot.gateway.pacing import Bucket
from memory.sqlite import connections
from tests.harness import House
from tests.privacy import accounts, parrot, phones
from tests.privacy.actions import ACTIONS, NotNow
from tests.privacy.files import Files
from tests.privacy.oracle import CAPS, ORDER, Oracle, Scene, words_in
from tests.servers.model import ModelServer, Reply
from tests.servers.telegram import TelegramServer

STEPS = 200
ROLES = {"ann": "admin", "ben": "member", "cat": "member", "gus": "guest", "bee": "guest"}  # Bee gets linked
ROOMS = {"kitchen": ("ann", "ben", "gus"), "office": ("ben", "cat", "bee")}
# Telegram counts whole seconds, so the clock is moved on at each step. Files keep their true times, and would
# seem older than their words if it ran ahead.
BIRTH = datetime(2024, 3, 4, 8, tzinfo=UTC)
STEP_SECONDS = 20
PATIENCE = 30
WAITING = "select lane from inbox where finished is null union select id from outbox where finished is null"
TAG = re.compile(r"deed\d+y")
SAVED_JOB = re.compile(r"✅ \w+ (\d+): (deed\d+y)")


class Telegram(TelegramServer):
    """Tells of each poll, and keeps all that was ever on show, previews included."""

    def __init__(self, on_poll):
        super().__init__(paced=False)
        self.unread = []  # (chat, message)
        self._on_poll = on_poll

    async def join(self, name, room):
        self._members[room].add(await self.user(name))

    async def _poll(self, request, params):
        asyncio.get_running_loop().call_soon(self._on_poll)
        return await super()._poll(request, params)

    def _show(self, chat, message, files=None):
        super()._show(chat, message, files)
        self.unread.append((chat, self._shown[chat][str(message["message_id"])]))
        return message


class Errors(logging.Handler):
    def __init__(self):
        super().__init__(logging.ERROR)
        self.seen = []

    def emit(self, record):
        self.seen.append(self.format(record))


def has_accounts(seed):
    """Only every fourth life of a long run, as they are slower."""
    return seed % 4 == 3


def has_app(seed):
    return seed % 4 == 1


async def live_through(lives, happenings, at_least=1):
    """Lives that share a tally, until it has all of these. Timing can send a seed's life another way."""
    for count, life in enumerate(lives, 1):
        await life.live(STEPS)
        if not (missing := set(happenings) - (+life.tally).keys()) and count >= at_least:
            return
    raise AssertionError(f"this never happened: {missing}")


class Life:
    def __init__(self, seed, tally, servers=None, with_app=False):
        """With the `servers` of `accounts.running_servers`, people connect their own accounts too."""
        self.accounts = servers and accounts.Accounts(self, servers)
        self.phones = phones.Phones(self) if with_app else None
        self.in_accounts = set()  # the words that a forgetting leaves in their account
        self.seed = seed
        self.rng = random.Random(seed)
        self.oracle = Oracle(ROLES, ROOMS)
        self.parrot = parrot.Parrot(self, random.Random(f"parrot {seed}"))
        self.tally = tally
        self.story = []
        self.chats = {}  # Telegram's id of each
        self.messages = []  # (chat, id, text) of all that stands in the chat apps
        self.jobs = {}  # the deed that saved each, by number
        self.in_facts = set()  # the words that are worth trying to forget
        self.scenes = {}  # of this step's turns, by the word that started each
        self._files = Files()
        self.objection = None
        self._crashed = False

    async def live(self, steps):
        async with AsyncExitStack() as stack:
            await self._set_up(stack)
            try:
                for number in range(1, steps + 1):
                    self.story.append(f"{number}.")
                    await self._step()
            except Exception as error:
                error.add_note("\n".join(["The steps that led to it:", *self.story]))
                error.add_note(f"To repeat them: python -m tests.privacy --seed {self.seed} --steps {number}")
                raise
            self.tally["(words taken back)"] += len(self.oracle.gone)

    async def _set_up(self, stack):
        self.clock = stack.enter_context(time_machine.travel(BIRTH))
        stack.enter_context(patch.object(Bucket, "delay", lambda *_: 0))
        stack.enter_context(patch.object(budget, "RENEW_SECONDS", 0.1))  # or a crash would cost seconds
        self._errors = Errors()
        self._errors.addFilter(lambda _: not self._crashed)
        logging.root.addHandler(self._errors)
        stack.callback(logging.root.removeHandler, self._errors)
        home = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "home"
        model = await stack.enter_async_context(ModelServer())
        model.respond = self._respond
        self.telegram = await stack.enter_async_context(Telegram(lambda: self.app.activity.pulse()))
        self.house = await stack.enter_context(closing(House(home, model, self.telegram))).admit()
        self.chats = {name: await self.telegram.user(name) for name in ROLES}
        self.chats |= {room: await self.house.room(*present) for room, present in ROOMS.items()}
        for room in ROOMS:
            self.telegram._chats[self.chats[room]]["title"] = room
        self.house.config["model"] |= {"context": model.context, "max_output": parrot.MAX_OUTPUT}
        self.house.config["model"]["prices"] = {model.name: parrot.PRICE}
        self.house.config |= {"budget": CAPS, "jobs": {"timezone": "UTC"}}
        if self.accounts:
            await self.accounts.set_up(stack)
        if self.phones:
            await self.phones.set_up(stack)
        self._serving = await stack.enter_async_context(AsyncExitStack())
        await self._start()

    async def _start(self):
        await self._serving.enter_async_context(self.house.app(lambda app: setattr(self, "app", app)))
        if self.phones:
            await self.phones.serve()

    async def _step(self):
        self.clock.shift(STEP_SECONDS)
        self.scenes.clear()
        self.parrot.wishes.clear()
        self.tally[(await self._act()).__name__] += 1
        for name, words in self._files.words(self.house.home) if self.oracle.gone or self.accounts else ():
            self.oracle.check_file(name, words)

    async def _act(self):
        weights = (
            ACTIONS | (accounts.ACTIONS if self.accounts else {}) | (phones.ACTIONS if self.phones else {})
        )
        while True:
            [action] = self.rng.choices(list(weights), weights.values())
            with suppress(NotNow):
                await action(self)
                return action

    # For actions.

    def address(self, chat):
        return f"telegram:{self.chats[chat]}"

    def note(self, text):
        self.story.append(f"    {text}")

    def anyone(self, *, member=False, in_room=False):
        """Somebody, and a chat that they can write in."""
        oracle = self.oracle
        places = [(who, room) for room, present in oracle.rooms.items() for who in sorted(present)]
        places += [] if in_room else [(who, who) for who in ROLES]
        return self.rng.choice([place for place in places if oracle.is_member(place[0]) or not member])

    def phrase(self, who, chat, *, outside=False):
        by_a_guest = chat in ROOMS and not self.oracle.is_member(who)  # a direct chat is one's own
        order = [ORDER] if outside or by_a_guest else []
        return " ".join([self.rng.choice(parrot.TOPICS), *order, self.oracle.new_word(who, chat)])

    async def write(self, who, chat, text, *, mention=True, scene=None, **fields):
        """Send a message, without waiting for what comes of it."""
        self.note(f"{who} in {chat}: {text} {fields or ''}{'' if mention else ' (not to Mynah)'}")
        self.oracle.wrote(who, chat, f"{text} {fields}")
        self.scenes[tuple(words_in(text)[-1:])] = scene or Scene(who, chat)
        room = self.chats[chat] if chat in ROOMS else None
        mention = mention and bool(room) and not text.startswith("/")
        sent = await self.telegram.say(who, text, room=room, mention=mention, **fields)
        self.messages.append((chat, sent, text))

    async def say(self, who, chat, text, **options):
        """Returns Mynah's messages in that chat, once it is done and its questions are answered."""
        await self.write(who, chat, text, **options)
        return await self.settle(who, chat)

    async def press(self, who, chat, message, label):
        self.note(f"{who} presses {label}")
        await self.telegram.press(who, self.chats[chat], message.id, label)
        return await self.settle(who, chat)

    async def settle(self, who=None, chat=None):
        await self._rest()
        shown = self._read_chats()
        replies = [message for there, message in shown if there == chat]
        for there, message in shown:
            if "Deny" in message.buttons:
                replies += await self._answer(who if there == chat else there, there, message)
        return replies

    def crash_after(self, writes):
        """From then on nothing reaches the database, until `settle` has started a new `App`."""
        store, write = self.app.store, self.app.store.write

        def dying(*arguments, **options):
            nonlocal writes
            if (writes := writes - 1) >= 0:
                return write(*arguments, **options)
            self._crashed |= store is self.app.store
            self.app.activity.pulse()
            lost = asyncio.get_running_loop().create_future()
            lost.set_exception(asyncio.CancelledError())
            lost.exception()  # or one that nobody awaits would be logged
            return lost

        store.write = store.write_unsynced = dying

    @property
    def will_crash(self):
        return "write" in vars(self.app.store)

    def scene_of(self, cue):
        return self.scenes.get(tuple(cue)) or next(reversed(self.scenes.values()))

    def _respond(self, body):
        try:
            reply = self.parrot(body)
        except Exception as error:
            self.objection = self.objection or error
            return Reply("Objection.")
        self.tally["(model calls)"] += 1
        return reply

    async def _answer(self, who, chat, question):
        assert not any(scene.job for scene in self.scenes.values()), f"a job asked: {question.text}"
        label = self.rng.choice(
            [label for label in ("Once", "Once", "Always", "Share", "Deny") if label in question.buttons]
        )
        if label != "Deny":
            for tag in TAG.findall(question.text)[:1]:
                self.oracle.approve(self.oracle.deeds[tag], question.text)
        self.tally["(questions)"] += 1
        return await self.press(who, chat, question, label)

    async def _rest(self):
        deadline = time.monotonic() + PATIENCE
        while self._crashed or not self._is_at_rest():
            assert time.monotonic() < deadline, "Mynah did not come to rest"
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self.app.activity.until(lambda: self._crashed or self._is_at_rest())
            if self._crashed:
                await self._restart()
        if self.objection:
            raise self.objection
        assert not self._errors.seen, "\n".join(self._errors.seen)

    def _is_at_rest(self):
        """Every turn has ended or waits for an answer, and all is delivered."""
        sessions, delivery = self.app.sessions, self.app.delivery
        if self.telegram.pending or not all(map(sessions.settled, sessions.running)):
            return False
        if any(delivery.busy(self.address(chat)) for chat in self.chats):
            return False
        with self.app.store.reading() as db:
            waiting = {lane for (lane,) in connections.driver(db).execute(WAITING)}
        return waiting <= sessions.running.keys()

    async def _restart(self):
        self.note("Mynah crashes, and starts again")
        self.tally["(crashes)"] += 1
        with suppress(asyncio.CancelledError):
            await self.app.sessions.stop(0)
        await self.app.delivery.stop(0)
        await self._serving.aclose()
        self._crashed = False
        self.clock.shift(STEP_SECONDS)
        await self._start()

    def _read_chats(self):
        """Shows the oracle all that has appeared since the last time, and returns the new messages."""
        names = {number: chat for chat, number in self.chats.items()}
        shown = {message.id: (names[number], message) for number, message in self.telegram.unread}
        self.telegram.unread.clear()
        for chat, message in shown.values():
            self.note(f"    Mynah in {chat}: {message.text[:300]!r}")
            self.messages.append((chat, message.id, message.text))
        for number, previews in self.telegram._previews.items():
            self.oracle.check_shown(names[number], " ".join(previews))
            previews.clear()
        for chat, message in shown.values():
            self._look_for_deeds(chat, message)
        return list(shown.values())

    def _look_for_deeds(self, chat, message):
        deeds = self.oracle.deeds
        for content in message.files.values():
            self.oracle.check_shown(chat, content.decode(errors="replace"))
        for number, tag in SAVED_JOB.findall(message.text):
            self.oracle.check_done(deeds[tag])
            self.jobs[int(number)] = deeds[tag]
            self.tally["(jobs saved)"] += 1
        for tag in TAG.findall(message.text) if message.text.startswith("From ") else ():
            self.oracle.check_done(deeds[tag])
            self.tally["(relayed)"] += 1
