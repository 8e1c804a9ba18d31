"""Rounds in which every chat does one thing, and then reads what it was sent.

Only the first half has `kill -9` among its bad days, so that the second shows whether one process levels off.
The settings are the defaults, but for a smaller disk quota and the models' prices. Slack's limits for a whole
workspace are lifted, in its server and in the catch-up, or a long run would spend hours waiting for them.
"""

import asyncio
import random
import shutil
import time
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path

from agent.models.config import BudgetConfig
from tests.harness import House
from tests.servers.channels import server_of
from tests.servers.model import ModelServer
from tests.servers.site import free_port
from tests.soak import acts, plugin, servers
from tests.soak.chats import TOKEN, UNCONFIRMED, Chat, Outcome
from tests.soak.days import DAYS
from tests.soak.gauges import Gauges
from tests.soak.model import DEAR, PRICES, Model
from tests.support import missing, until

PATIENCE = 300  # seconds for a round's replies, once its bad day is over
PEOPLE_TO_A_ROOM = 40
ASIDE = ("admin", "hog", "spender", "leaver")  # on the first platform; they take no part in the rounds
# On these days a call may end with an unknown outcome, and a question may expire. The chat is told so.
DISRUPTIVE = ("kill", "full_disk", "clock_jump")
BUSY = """
select 1 from inbox where finished is null and id not in (select turn from questions where answer is null)
    and kind in ('message', 'command')
union all select 1 from outbox where finished is null and address not like 'terminal:%' limit 1
"""


class Soak:
    def __init__(self, house, seed, outage_seconds):
        self.house, self.chance, self.outage_seconds = house, random.Random(seed), outage_seconds
        self.outcome, self.gauges, self.web = Outcome(), Gauges(house), servers.WebApp(house)
        self.chats, self.last_day, self.effects = {}, None, set()
        self.clock_offset = self.furthest_offset = 0
        self.model = Model(house.model, self.chats, self.outcome)

    def clock(self):
        return time.time() + self.clock_offset

    def set_clock(self, offset):
        self.clock_offset, self.furthest_offset = offset, max(offset, self.furthest_offset)
        (self.house.home.parent / "clock").write_text(f"+{offset}")

    async def admit(self, platform, count):
        people = [Chat(f"{platform.name}{number}", platform) for number in range(count)]
        self.chats |= {person.name: person for person in people}
        if platform is self.web:
            return
        names = [person.name for person in people] + [*ASIDE] * (platform is self.house.platform)
        access = {"allow": [await platform.user(name) for name in names], "rooms": []}
        self.house.config["channels"][platform.name] = platform.settings() | access
        for first in range(0, count - 2, PEOPLE_TO_A_ROOM) if platform.has_rooms else ():
            members = people[first : first + 3]
            room = await self.house.room(*(member.name for member in members), on=platform)
            name = f"{platform.name}room{first}"
            self.chats[name] = Chat(name, platform, room, members)

    async def introduce(self):
        """Everybody gets a partner, mostly on another platform. One in twenty does not write English."""
        people = [chat for chat in self.chats.values() if not chat.members]
        self.chance.shuffle(people)
        for number, person in enumerate(people):
            person.partner, person.language = people[number - 1], {1: "de", 2: "zh"}.get(number % 40, "en")
            if person.platform is self.web:
                await self.web.sign_in(person.name, await self.aside("admin", f"/invite {person.name}"))
            person.id = await person.platform.direct_chat(person.name)
        await self.aside("spender", f"/model {DEAR}")
        await self.aside("admin", "/remind every 5m water the beans")

    async def aside(self, name, text):
        """Returns the reply, without waiting for the other chats."""
        platform = self.house.platform
        chat = await platform.direct_chat(name)
        known = {shown.id for shown in await platform.shown(chat)}
        await platform.say(name, text)

        async def reply():
            return "\n".join(shown.text for shown in await platform.shown(chat) if shown.id not in known)

        return await until(reply, PATIENCE)

    async def perform(self, chat, day):
        act, platform = chat.act, chat.platform
        name = chat.members[chat.round % len(chat.members)].name if chat.members else chat.name
        # A press fails visibly while Mynah is away.
        for shown in chat.standing[-1:] if act.press and platform.has_buttons and not day else ():
            if label := next((label for label in shown.buttons if label.startswith(act.press)), None):
                self.outcome.seen["buttons pressed"] += 1
                await platform.press(name, chat.id, shown.id, label)
                return
        has_own_commands = act.text.startswith("/") and platform.name in ("slack", "matrix")
        text = f"!{act.text[1:]}" if has_own_commands else act.text
        room = chat.id if chat.members else None
        await platform.say(name, text, room=room, mention=bool(room), file=act.file)

    async def write(self, platform, day):
        for chat in self.on(platform):
            await self.perform(chat, day)
            await asyncio.sleep(0)

    def on(self, platform):
        return [chat for chat in self.chats.values() if chat.platform is platform]

    async def round(self, number, day=None):
        began = self.clock()
        for chat in self.chats.values():
            chat.round = number
            chat.act = acts.choose(chat, self.chance, self.house)
        writing = []
        for platform in (*self.house.platforms, self.web):
            if platform.keeps_messages and platform.redelivers:
                writing.append(self.write(platform, day))
            else:  # it promises nothing for a message that is not yet stored, so the bad day comes afterwards
                await platform.until_reachable()
                await (self.write_until_stored if day else self.write)(platform, day)
        await asyncio.gather(*writing, self.inflict(day))
        await self.wait_for_replies()
        self.settle(day)
        await self.collect(began)
        self.last_day = day

    async def write_until_stored(self, platform, day):
        [(last,)] = self.house.query("select max(id) from inbox")
        await self.write(platform, day)
        count = sum(1 + bool(chat.act.file and platform.name == "wecom") for chat in self.on(platform))
        stored = "select 1 from inbox where id > :last and +source = :source"
        await until(lambda: len(self.house.query(stored, last=last, source=platform.name)) >= count, PATIENCE)

    async def inflict(self, day):
        if day:
            await asyncio.sleep(self.chance.uniform(0, 0.004 * len(self.chats) + 0.2))
            await DAYS[day](self)
            self.outcome.days[day] += 1

    async def until_quiet(self, deadline):
        while time.monotonic() < deadline:
            await asyncio.sleep(0.1)
            assert self.house.process.returncode is None, "the process died"
            if not self.house.query(BUSY):
                return True
        return False

    async def wait_for_replies(self):
        waiting, deadline, in_time = list(self.chats.values()), time.monotonic() + PATIENCE, True
        while waiting and in_time:
            in_time = await self.until_quiet(deadline)
            for chat in waiting:
                await self.read(chat)
            # What is still unanswered, or shows only a part of its reply, is read once more.
            late = [chat for chat in waiting if not (chat.is_answered and chat.act.has_worked())]
            waiting = late if self.house.query(BUSY) else [chat for chat in late if not chat.is_answered]

    async def read(self, chat):
        texts = await chat.news()
        servers.trim_chat(chat.platform, chat.id)
        for text in texts:
            chat.take(text, self.outcome)
            self.model.check(text, chat)

    def settle(self, day):
        outcome = self.outcome
        for chat in self.chats.values():
            act = chat.act
            outcome.turns += 1
            outcome.acts[act.name] += 1
            if not chat.is_answered:
                outcome.blame("lost", f"{chat.name} on {day}: {act}")
            elif act.has_worked():
                act.then()
            elif day in DISRUPTIVE or (act.press and self.last_day in DISRUPTIVE):
                outcome.seen["acts that a bad day cut short, as their reply said"] += 1
            else:
                outcome.blame("did not work", f"{chat.name} on {day}: {act.text} -> {act.reply}")
            chat.act = None

    async def collect(self, began):
        """What was due before this round must have come, and no side effect may be there twice."""
        await self.until_delivered(min(began, self.clock()) - 10)
        for chat in self.on(self.web):
            if self.chance.random() < 0.2:
                self.model.check(await self.web.browse(chat.name, chat.round), chat)
        paths = list((self.house.home.parent / "effects").iterdir())
        effects = Counter(TOKEN.match(path.name)[0] for path in paths)
        for token in [token for token, count in effects.items() if count > 1 or token in self.effects]:
            self.outcome.blame("side effect repeated", token)
        self.outcome.seen["side effects"] += len(effects)
        self.effects = set(effects)
        for path in paths:
            path.unlink()
        for platform in self.house.platforms:
            servers.trim_logs(platform, len(self.on(platform)))

    async def until_delivered(self, due_before):
        def overdue():
            owed = ((chat, *one) for chat in self.chats.values() for one in chat.owed.items())
            return [(chat, token) for chat, token, due in owed if due < due_before]

        deadline = time.monotonic() + PATIENCE / 2
        while overdue() and await self.until_quiet(deadline):
            for chat, _ in overdue():
                await self.read(chat)
        for chat, token in overdue():
            del chat.owed[token]
            self.outcome.blame("lost", f"{token}, due in {chat.name}")

    async def play(self, rounds, calm_rounds):
        """Yields after each round. Each bad day comes once before any comes again."""
        days = []
        for number in range(rounds):
            day = None
            if number and not number % (calm_rounds + 1):
                if not days:
                    days = self.chance.sample([one for one in DAYS if one != "kill"], len(DAYS) - 1)
                    days += ["kill"] * (number <= max(rounds * 0.4, 1))
                day = days.pop()
            await self.round(number, day)
            yield day
        self.set_clock(self.furthest_offset + 90)  # so that every reminder is due
        await self.until_delivered(UNCONFIRMED)

    def judge(self):
        """Adds what the database shows. It needs no running Mynah."""
        query, outcome, caps = self.house.query, self.outcome, BudgetConfig()
        for row in query("select address, text from outbox where state = 'undeliverable'"):
            outcome.blame("undeliverable", row)
        for row in query("select kind, state, reason from inbox where state in ('failed', 'parked')"):
            outcome.seen[f"{row.state} turns of the kind {row.kind}: {row.reason[:60]}"] += 1
        # After a jump of the clock, a repeating reminder's stale run counts as missed, and the next is sent.
        made_up = "select 1 from job_runs later where later.job = run.job and later.id > run.id"
        for row in query(f"select job, outcome, exists({made_up}) from job_runs run where outcome != 'ok'"):
            if row[1:] == ("missed", 1):
                outcome.seen["stale runs of a repeating reminder, missed by a jump of the clock"] += 1
            else:
                outcome.blame("reminder not sent", row)
        for row in query("select job, due from job_runs group by job, due having count(*) > 1"):
            outcome.blame("reminder repeated", row)
        spending = query("select day, account, cost from spending")
        for row in spending:
            if row.cost > getattr(caps, row.account.partition(":")[0], caps.room):
                outcome.blame("overspent", row)
        [(counted,)] = query("select total(cost) from usage where model like :name", name=f"%{DEAR}")
        if self.model.billed > min(counted + 0.01, caps.person * len({row.day for row in spending})):
            outcome.blame("overspent", f"billed ${self.model.billed}, counted ${counted}")
        outcome.seen["cents spent by the runaway"] = round(100 * self.model.billed)
        for kind, count in query("select kind, count(*) from inbox where kind != 'message' group by 1"):
            outcome.seen[f"turns of the kind {kind}"] = count
        if (integrity := query("pragma integrity_check")[0][0]) != "ok":
            outcome.blame("damaged database", integrity)
        return outcome


@asynccontextmanager
async def soak(folder: Path, people: dict, *, seed=1, outage_seconds=2, window=6000, embedder=True):
    """`people` gives their number on each platform, and in the "app". The first must be Telegram."""
    faketime = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    async with AsyncExitStack() as stack:
        model = await stack.enter_async_context(ModelServer(context=window))
        platforms = [await stack.enter_async_context(server_of(name)()) for name in people if name != "app"]
        house = stack.enter_context(closing(House(folder / "home", model, *platforms)))
        run = Soak(house, seed, outage_seconds)
        for platform in (*platforms, await stack.enter_async_context(run.web)):
            if platform.name == "slack":
                platform.api.enforces_rates = False
            await run.admit(platform, people.get(platform.name, 0))
        house.config["channels"]["telegram"]["admins"] = [await house.platform.user("admin")]
        house.config["model"] |= {"choices": [DEAR], "prices": PRICES}
        house.config |= {"chat": {}, "dashboard": {"port": free_port()}}
        house.config |= {"disk": {"quota_mb": 100, "quota_files": 10_000}}
        if embedder:
            del house.config["memory"]
        for name in ("home/plugins", "effects", "counts/0-0"):
            (folder / name).mkdir(parents=True)
        shutil.copy(plugin.__file__, house.home / "plugins/soak.py")
        run.set_clock(0)
        house.env |= {
            "LD_PRELOAD": str(faketime or missing("needs libfaketime: apt install libfaketime")),
            "FAKETIME_TIMESTAMP_FILE": str(folder / "clock"),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",  # with it, threads spin while they wait for the GIL
        }
        await house.start()
        stack.push_async_callback(house.kill)
        await until(lambda: house.log.count("is receiving") >= len(platforms), PATIENCE)
        await until((house.home / "run/dashboard").exists)
        await run.introduce()
        yield run
