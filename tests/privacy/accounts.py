"""What people do with their own accounts at one calendar server, one mail server and one MCP server."""

import io
import logging
import os
import re
import zipfile
from collections import defaultdict
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import patch

from tests.privacy import actions
from tests.privacy.actions import NotNow, text_of
from tests.privacy.oracle import Objection
from tests.servers.authorisation import Authorisation
from tests.servers.mail import MailServers, message
from tests.servers.radicale import Radicale
from tests.servers.tracker import Tracker

OWNERS = ("ann", "ben", "cat")
KINDS = ("calendar", "mail", "tracker")
SECRETS = {(who, kind): f"qz99{i}{j}x-secret" for i, who in enumerate(OWNERS) for j, kind in enumerate(KINDS)}
ACTIONS = {}


def action(weight):
    return actions.action(weight, ACTIONS)


@contextmanager
def running_servers():
    """They serve many lives."""
    with Radicale() as radicale, Authorisation() as authorisation, MailServers() as post:
        mailboxes = {who: post.account(who, SECRETS[who, "mail"]) for who in OWNERS}
        for who in OWNERS:
            authorisation.personal_token(who, SECRETS[who, "tracker"])
        with patch.dict(os.environ, SSL_CERT_FILE=post.authority):
            yield SimpleNamespace(radicale=radicale, authorisation=authorisation, mailboxes=mailboxes)


class Accounts(logging.Handler):
    """One life's. It also watches the log for secrets."""

    def __init__(self, life, servers):
        super().__init__()
        self._life, self._servers = life, servers
        self.words = {}  # by (owner, kind), for those that are connected: what the account holds
        self.loans = defaultdict(set)  # likewise, the rooms
        self.calendars = {}

    async def set_up(self, stack):
        self.tracker = await stack.enter_async_context(Tracker(self._servers.authorisation))
        config = self._life.house.config
        config |= {"web": {"allow_hosts": ["127.0.0.1"]}}
        config |= {"mcp": {"tracker": {"url": self.tracker.url, "personal": True}}}
        self._life.oracle.secrets = {secret.partition("-")[0] for secret in SECRETS.values()}
        stack.callback(logging.root.setLevel, logging.root.level)
        logging.root.setLevel(logging.INFO)
        logging.root.addHandler(self)
        stack.callback(logging.root.removeHandler, self)

    def emit(self, record):
        if self._life.oracle.secrets & set(re.findall(r"qz\d+x", line := self.format(record))):
            self._life.objection = Objection("secret", f"the log has {line}")

    def emptied(self, who, kind):
        """The command that connects the account, which holds nothing from before."""
        self.words[who, kind] = []
        if kind == "calendar":
            self.calendars[who] = self._servers.radicale.account(who, SECRETS[who, kind])
            return self.calendars[who].command
        if kind == "tracker":
            self.tracker.notes[who].clear()
            return f"/connect tracker {SECRETS[who, kind]}"
        with self._servers.mailboxes[who].imap() as imap:
            if int(imap.select()[1][0]):
                imap.store("1:*", "+FLAGS", r"\Deleted")
            imap.close()
        return self._servers.mailboxes[who].command

    def add_word(self, who, kind):
        oracle = self._life.oracle
        self.words[who, kind].append(word := oracle.new_word(who, who))
        self._life.in_accounts.add(word)
        self._life.note(f"{who}'s {kind} gets {word}")
        for chat in (who, *self.loans[who, kind]):
            oracle.give(chat, [word])
        if kind == "calendar":
            start = datetime.now(UTC) + timedelta(minutes=10)
            self.calendars[who].add(f"SUMMARY:{word}|DTSTART:{start:%Y%m%dT%H%M%SZ}|RRULE:FREQ=DAILY")
        elif kind == "mail":
            self._servers.mailboxes[who].receive(message("office@oak.test", word))
        else:
            self.tracker.notes[who].append(word)

    def one_connected(self):
        stored = self._life.house.query(
            "select a.user_id, c.kind, c.id from connections c join accounts a on a.scope = c.scope"
        )
        names = {number: who for who, number in self._life.chats.items()}
        if not (found := [(names[user], kind.removeprefix("mcp:"), number) for user, kind, number in stored]):
            raise NotNow
        return self._life.rng.choice(sorted(found))

    def drop_the_gone(self):
        """After a removal or an erasure."""
        kept = self._life.house.query(
            "select a.user_id, c.kind from connections c join accounts a on a.scope = c.scope"
        )
        for who, kind in list(self.words):
            if (self._life.chats[who], kind.replace("tracker", "mcp:tracker")) not in kept:
                del self.words[who, kind]
                self.loans.pop((who, kind), None)


@action(12)
async def connect(life):
    who, kind = life.rng.choice(list(SECRETS))
    life.accounts.drop_the_gone()
    if (who, kind) in life.accounts.words:
        raise NotNow
    life.note(f"{who} connects their {kind}")
    await life.telegram.say(who, life.accounts.emptied(who, kind))
    await life.settle(who, who)
    life.accounts.add_word(who, kind)


@action(4)
async def receive(life):
    life.accounts.add_word(*life.accounts.one_connected()[:2])


@action(14)
async def have_read(life):
    life.accounts.one_connected()
    tool = life.rng.choice(["show_calendar", "search_mail", "mcp_tracker_my_notes", "find_free_time"])
    await actions.ask_for(life, lambda _: (tool, {}))


@action(5)
async def read_by_command(life):
    commands = ["/calendar", "/mail", "/briefing", "/connections", "/calendar busy on"]
    await life.say(*life.anyone(), life.rng.choice(commands))


@action(3)
async def subscribe_and_run(life):
    who, chat = life.anyone(member=True)
    await life.say(
        who, chat, life.rng.choice(["/calendar remind 2d", "/mail watch oak", "/briefing daily 7:00"])
    )
    for (number,) in life.house.query(
        "select max(id) from jobs where kind in ('events', 'mail', 'briefing')"
    ):
        await life.say(who, chat, f"/jobs run {number}")


@action(3)
async def lend(life):
    """Anybody tries, with any connection."""
    owner, kind, number = life.accounts.one_connected()
    who, room = life.rng.choice([owner, owner, *OWNERS]), life.rng.choice(list(life.oracle.rooms))
    if who == owner and life.oracle.may_list_for(who, who, room):
        life.accounts.loans[owner, kind].add(room)
        life.oracle.give(room, life.accounts.words[owner, kind])
    await life.say(who, who, f"/connections lend {number} {life.address(room)}")


@action(2)
async def take_back(life):
    who, kind, number = life.accounts.one_connected()
    told = await life.say(
        who, who, f"/connections {life.rng.choice(['unlend', 'unlend', 'remove'])} {number}"
    )
    if re.search("is taken back|is removed", text_of(told)):
        life.accounts.loans[who, kind].clear()


@action(1)
async def export(life):
    who = life.accounts.one_connected()[0]
    for content in (file for one in await life.say(who, who, "/export") for file in one.files.values()):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            text = "".join(archive.read(name).decode(errors="replace") for name in archive.namelist())
        if "gAAAA" in text or any(
            secret in text for secret in life.oracle.secrets
        ):  # the first is Fernet's mark
            raise Objection("secret", f"{who}'s export holds one")
