"""Mynah's mailbox on a real Dovecot and SMTP server, and people who write to it with signed mail."""

import asyncio
import email.policy
import os
import re
from contextlib import AsyncExitStack
from email.utils import formatdate, make_msgid
from unittest.mock import patch

from tests.servers.dkim_keys import KeyServer, signed
from tests.servers.mail import MailServers, message
from tests.servers.platform import PlatformServer, Shown

STYLES = {"strong": "bold", "em": "italic", "del": "strike", "code": "code", "pre": "block", "a": "link"}
STYLES |= {"blockquote": "quote", "h3": "heading"}


def text_of(mail):
    return mail.get_body(("plain",)).get_content().replace("\r\n", "\n").strip()


def _as_shown(mail):
    html = part.get_content() if (part := mail.get_body(("html",))) else ""
    styles = {STYLES[tag] for tag in re.findall(r"<(\w+)", html) if tag in STYLES}
    files = {one.get_filename(): one.get_payload(decode=True) for one in mail.iter_attachments()}
    return Shown(str(mail["Message-ID"]), text_of(mail), styles, files=files)


class EmailServer(PlatformServer):
    name = "email"
    has_previews = has_edits = has_buttons = has_rooms = has_threads = has_rate_limit = False
    may_repeat = True

    async def __aenter__(self):
        self._stack = AsyncExitStack()
        self.post = self._stack.enter_context(MailServers())
        self.keys = await self._stack.enter_async_context(KeyServer())
        self._stack.enter_context(patch.dict(os.environ, SSL_CERT_FILE=self.post.authority))
        self.account = self.post.account("mynah")
        self.violations, self._written, self._is_down = [], {}, False
        self._checked = {}  # by `id`, each sent mail and how it looks: parsing it at each look is slow
        self.post.maildir(self.account)
        return self

    async def __aexit__(self, *error):
        await self._stack.aclose()

    def settings(self):
        servers = dict(pair.split("=") for pair in self.account.servers.split())
        login = {"address": self.account.address, "password": self.account.password}
        return login | servers | {"nameserver": self.keys.address}

    async def user(self, name):
        return f"{name}@home.test"

    direct_chat = user

    def compose(self, name, text, subject="", parent=None, **headers):
        usual = {
            "To": self.account.address,
            "Date": formatdate(),
            "Message_ID": make_msgid(domain="home.test"),
        }
        if parent:
            subject = subject or f"Re: {parent['Subject'].removeprefix('Re:').strip()}"
            usual["In_Reply_To"] = parent["Message-ID"]
            usual["References"] = f"{parent['References'] or ''} {parent['Message-ID']}".strip()
        mail = message(f"{name.title()} <{name}@home.test>", subject, text, **(usual | headers))
        mail.policy = email.policy.SMTP.clone(max_line_length=998)
        return mail

    def deliver(self, mail, **signing):
        self.account.deliver(signed(bytes(mail), **signing))
        return mail

    async def say(self, name, text, *, room=None, thread="", mention=False, reply_to=None, file=None):
        """As in a chat, it goes on from the last mail, which it quotes as Gmail does."""
        got = self.mails(await self.user(name))
        wanted = [mail for mail in got if reply_to in (None, mail["Message-ID"])]
        if parent := wanted[-1] if wanted else None:
            text += f"\n\nOn Mon, Jan 4, 2027 at 10:00 AM Mynah <{self.account.address}>\nwrote:\n\n"
            text += re.sub("(?m)^", "> ", text_of(parent))
        mail = self.compose(name, text, parent=parent or self._written.get(name))
        if file:
            mail.add_attachment(file[1], "application", "octet-stream", filename=file[0])
        self._written[name] = self.deliver(mail)
        return mail["Message-ID"]

    def mails(self, address):
        found = []
        for sender, recipients, mail in list(self.post.sent):
            found += [mail] if address in recipients else []
            if address in recipients and id(mail) not in self._checked:
                self._checked[id(mail)] = mail, _as_shown(mail)
                is_proper = (sender, recipients, mail["To"]) == (self.account.address, [address], address)
                if not (is_proper and mail["Auto-Submitted"] and not mail["Cc"]):
                    self.violations.append(
                        f"{mail['Message-ID']} is not for one reader, or not marked automatic"
                    )
        return found

    async def shown(self, chat):
        return [self._checked[id(mail)][1] for mail in self.mails(chat)]

    def fail(self, status, *, receiving=False):
        self.post.refusal = "451 Try again later" if status else None
        if (is_down := bool(status and receiving)) != self._is_down:
            self._is_down = is_down
            self.post.stop() if is_down else self.post.start()

    async def drop_connection(self):
        if not self._is_down:
            await asyncio.to_thread(self.post.end_sessions)

    async def lose_next_response(self):
        def hang_up(server):
            self.post.after_data = None
            server.transport.abort()
            return "250 OK"

        self.post.after_data = hang_up


SERVER = EmailServer
