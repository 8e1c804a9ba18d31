"""Calendars, mail and the briefing through whole turns, against Radicale and Dovecot."""

import asyncio
import os
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import uvloop

from bot.gateway.pacing import Bucket
from tests.bot.connections.support import event
from tests.harness import House
from tests.servers.mail import MailServers, message
from tests.servers.model import ModelServer, Reply
from tests.servers.radicale import Radicale, document
from tests.servers.site import running_site
from tests.servers.telegram import TelegramServer

ROUNDS = 5
NOTES = "DESCRIPTION:" + "Some notes on what to bring. " * 20


def large_feed():
    """Ten years of a busy person's: 20,000 events, and 200 weekly series of which half have ended."""
    single = (event(f"Meeting {n}", n % 3700 - 3650, more=f"UID:{n}|{NOTES}") for n in range(20_000))
    rules = (f"UID:s{n}|RRULE:FREQ=WEEKLY{';COUNT=20' * (n % 2)}" for n in range(200))
    return document(*single, *(event("Series", -18 * n, more=rule) for n, rule in enumerate(rules)))


async def measure(house, label, who, text, call=None):
    seconds = []
    for _ in range(ROUNDS):
        house.model.script(*[Reply(calls=[call])] if call else [])
        shown, began = len(await house.texts(who)), time.perf_counter()
        await house.platform.say(who, text)
        while len(await house.texts(who)) == shown or not house.is_quiet():
            await asyncio.sleep(0.001)
        seconds.append(time.perf_counter() - began)
    print(f"{label:46} first {1000 * seconds[0]:6.0f} ms, median {1000 * statistics.median(seconds):6.0f} ms")


async def main(radicale, post, home):
    Bucket.delay = lambda *_: 0
    calendar, mailbox = radicale.account("ben"), post.account("ben")
    for number in range(30):
        calendar.add(event(f"Lesson {number}", number))
    with mailbox.imap() as imap:
        for number in range(5000):
            mail = message(f"sender{number % 97}@oak.test", f"News {number}", f"word{number} {NOTES}")
            imap.append("INBOX", r"\Seen" * (number < 4950), time.time(), bytes(mail))
    async with ModelServer() as model, TelegramServer(paced=False) as telegram, running_site() as site:
        with closing(await House(home, model, telegram).admit()) as house:
            house.config |= {"web": {"allow_hosts": ["127.0.0.1"]}, "jobs": {"timezone": "Europe/Berlin"}}
            async with house.app():
                await measure(house, "/connect calendar", "ben", calendar.command)
                await measure(house, "/connect mail", "ben", mailbox.command)
                await measure(house, "/calendar, CalDAV", "ben", "/calendar")
                adding = "add_event", {"title": "Swim", "when": "tomorrow 7:00"}
                await measure(house, "add_event", "ben", "Swim tomorrow 7:00", adding)
                await measure(house, "/mail, 50 unread of 5,000", "ben", "/mail")
                await measure(
                    house, "search_mail in 5,000", "ben", "Look", ("search_mail", {"words": "word77"})
                )
                await measure(house, "read_mail", "ben", "Read", ("read_mail", {"id": "2:INBOX:7"}))
                await measure(house, "/briefing, with both", "ben", "/briefing")
                feed = large_feed()
                await house.ask("cat", f"/connect calendar {site.serve('/large.ics', feed)}")
                await measure(house, f"/calendar, a feed of {len(feed) >> 20} MB", "cat", "/calendar")


if __name__ == "__main__":
    with Radicale() as dav, MailServers() as servers, tempfile.TemporaryDirectory() as folder:
        os.environ["SSL_CERT_FILE"] = servers.authority
        uvloop.run(main(dav, servers, Path(folder) / "home"))
