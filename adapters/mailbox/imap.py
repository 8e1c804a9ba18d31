"""One IMAP session. Nothing here marks a message as read."""

import imaplib
import re
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError
from msgspec import Struct

from adapters.mailbox import headers
from adapters.mailbox.accounts import Account, MailError, Server, ServerAway, WrongLogin
from adapters.mailbox.headers import Summary
from i18n import tr

MOST_MB = 35
MOST_NEW = 200  # in one look; the rest wait for the next
TRANSIENT = re.compile(r"\[(UNAVAILABLE|INUSE|LIMIT|SERVERBUG)]|temporar|too many|try again later", re.I)
SPECIAL = {"sent": rb"\Sent", "drafts": rb"\Drafts", "junk": rb"\Junk", "trash": rb"\Trash"}
SPECIAL |= {"spam": rb"\Junk", "archive": rb"\Archive", "all": rb"\All"}


class Query(Struct, frozen=True, kw_only=True):
    words: str = ""
    sender: str = ""
    since: date | None = None
    unread: bool = False
    folder: str = ""
    limit: int = 20


class Cursor(Struct, frozen=True, array_like=True):
    """How far the inbox has been looked at."""

    time: float
    validity: int = 0
    uid: int = 0


class _Transport(imaplib.IMAP4):
    def __init__(self, host: str, ready: socket.socket) -> None:
        self._ready = ready
        super().__init__(host)

    def _create_socket(self, timeout: float | None) -> socket.socket:
        return self._ready

    def read(self, size: int) -> bytes:
        if size > MOST_MB << 20:
            raise self.abort("too large")
        return super().read(size)


class Mailbox(IMAPClient):
    def __init__(self, server: Server, ready: socket.socket) -> None:
        self._ready = ready
        super().__init__(server.host, server.port, ssl=not server.starttls)
        self._imap.debug = 0  # or a debug log would hold mail and tokens
        self.normalise_times = False

    def _create_IMAP4(self) -> imaplib.IMAP4:
        return _Transport(self.host, self._ready)

    def sign_in(self, login: Account) -> None:
        try:
            if login.is_token:
                self.oauth2_login(login.user, login.secret)
            elif (both := login.user + login.secret).isascii() and both.isprintable():
                self.login(login.user, login.secret)
            else:
                self.plain_login(login.user, login.secret)
        except LoginError as error:
            if isinstance(error.__context__, IMAPClientAbortError) or TRANSIENT.search(str(error)):
                raise ServerAway(tr("{host} cannot be reached.", host=self.host)) from None
            raise WrongLogin(
                tr("{host} does not accept that user name and password.", host=self.host)
            ) from None
        if self.has_capability("ID"):  # 163.com opens no folder without it
            self.id_({"name": "Mynah"})

    def find(self, query: Query) -> tuple[list[Summary], int]:
        """The newest that match, and how many do."""
        criteria: list[object] = ["UNDELETED", *["UNSEEN"] * query.unread]
        criteria += ["SINCE", query.since] if query.since else []
        for key, text in (("TEXT", query.words), ("FROM", query.sender)):
            criteria += [part for word in re.findall(r'[^\s\0(){}%*\]"]+', text)[:20] for part in (key, word)]
        found, total = [], 0
        for folder in [self._named(query.folder)] if query.folder else self._usual_folders():
            self.select_folder(folder, readonly=True)
            uids = sorted(
                self.search(criteria, None if f"{query.words}{query.sender}".isascii() else "UTF-8")
            )
            found += self.summaries(folder, uids[-query.limit :])
            total += len(uids)
        return sorted(found, key=lambda one: -one.received)[: query.limit], total

    def new_since(self, cursor: Cursor) -> tuple[list[Summary], Cursor]:
        """If the server has numbered the inbox anew, the time decides."""
        now = datetime.now(UTC).timestamp()
        state = self.select_folder("INBOX", readonly=True)
        validity = state.get(b"UIDVALIDITY", 1)
        if validity == cursor.validity:
            # "9:*" gives the last message even when its number is lower.
            uids = sorted(uid for uid in self.search(["UID", f"{cursor.uid + 1}:*"]) if uid > cursor.uid)[
                :MOST_NEW
            ]
            return self.summaries("INBOX", uids), Cursor(now, validity, max(uids, default=cursor.uid))
        last = max(self.search(["UID", "*"]), default=0) if state.get(b"EXISTS") else 0
        since = datetime.fromtimestamp(cursor.time, UTC).date() - timedelta(1)
        uids = sorted(uid for uid in self.search(["SINCE", since]) if uid <= last)
        batches = (uids[first : first + MOST_NEW] for first in range(0, len(uids), MOST_NEW))
        found = (one for batch in batches for one in self.summaries("INBOX", batch))
        new = [one for one in found if one.received >= int(cursor.time)]
        return new, Cursor(now, validity, last)

    def summary(self, folder: str, uid: int) -> Summary:
        self.select_folder(folder := self._named(folder), readonly=True)
        if not (found := self.summaries(folder, [uid])):
            raise MailError(tr("That mail is no longer there."))
        return found[0]

    def whole(self, folder: str, uid: int) -> bytes:
        self.summary(folder, uid)
        if self.fetch([uid], ["RFC822.SIZE"])[uid][b"RFC822.SIZE"] > MOST_MB << 20:
            raise MailError(tr("That mail has more than {size} MB.", size=MOST_MB))
        return bytes(self.fetch([uid], ["BODY.PEEK[]"])[uid][b"BODY[]"])

    def beginning(self, uid: int, length: int) -> tuple[bytes, int]:
        """Of a mail in the open folder, with its whole size. One that has gone is empty."""
        data = self.fetch([uid], ["RFC822.SIZE", f"BODY.PEEK[]<0.{length}>"]).get(uid, {})
        return _body(data), data.get(b"RFC822.SIZE", 0)

    def discard(self, mail: Summary) -> None:
        self.select_folder(mail.folder)
        if [one.thread for one in self.summaries(mail.folder, [mail.uid])] == [mail.thread]:
            self.delete_messages([mail.uid])
            self.expunge([mail.uid] if self.has_capability("UIDPLUS") else None)

    def watch(self) -> None:
        self.select_folder("INBOX", readonly=True)
        self.idle()

    def await_news(self, seconds: float) -> None:
        """After `watch`. Starting IDLE anew also proves that the connection lives."""
        patience = self.socket().gettimeout()
        self.idle_check(seconds)
        self.socket().settimeout(patience)  # the library leaves none
        self.idle_done()
        self.idle()

    def holds(self, kind: str, message_id: str) -> bool:
        if not (folder := self.find_special_folder(SPECIAL[kind])):
            return False
        self.select_folder(folder, readonly=True)
        return bool(self.search(["HEADER", "Message-ID", message_id]))

    def file(self, kind: str, message_id: str, raw: bytes) -> None:
        """In "sent" or "drafts", once."""
        if not (folder := self.find_special_folder(SPECIAL[kind])):
            self.create_folder(folder := kind.title())
        if not self.holds(kind, message_id):
            self.append(folder, raw, [rb"\Seen", *[rb"\Draft"] * (kind == "drafts")])

    def _usual_folders(self) -> list[str]:
        flagged = {flag: name for flags, _, name in self.list_folders() for flag in flags}
        return (
            [flagged[rb"\All"]]
            if rb"\All" in flagged
            else ["INBOX", *filter(None, [flagged.get(rb"\Archive")])]
        )

    def _named(self, wanted: str) -> str:
        """Only a name that the server gave goes into a command."""
        if wanted.upper() == "INBOX":
            return "INBOX"
        names = [name for flags, _, name in self.list_folders() if rb"\Noselect" not in flags]
        found = [name for name in names if name == wanted] or [
            n for n in names if n.casefold() == wanted.casefold()
        ]
        if not found and wanted.lower() in SPECIAL:
            found = list(filter(None, [self.find_special_folder(SPECIAL[wanted.lower()])]))
        if not found:
            raise MailError(tr("No folder has that name. There are: {names}.", names=", ".join(names[:50])))
        return str(found[0])

    def summaries(self, folder: str, uids: Sequence[int]) -> list[Summary]:
        wanted = ["FLAGS", "INTERNALDATE", f"BODY.PEEK[HEADER.FIELDS ({headers.FIELDS})]"]
        found = []
        for uid, data in (self.fetch(uids, wanted) if uids else {}).items():
            raw = _body(data)
            received = data[b"INTERNALDATE"].timestamp() if data.get(b"INTERNALDATE") else 0
            found.append(headers.summary(raw, folder, uid, received, rb"\Seen" not in data.get(b"FLAGS", ())))
        return found


def _body(data: dict[bytes, Any]) -> bytes:
    return next((value for key, value in data.items() if key.startswith(b"BODY[")), None) or b""


@contextmanager
def opened(account: Account, ready: socket.socket, tls: ssl.SSLContext) -> Iterator[Mailbox]:
    server = account.server
    try:
        mailbox = Mailbox(server, ready)
        try:
            if server.starttls:
                if not mailbox.has_capability("STARTTLS"):
                    raise ssl.SSLError
                mailbox.starttls(tls)
            mailbox.sign_in(account)
            yield mailbox
        finally:
            with suppress(OSError, IMAPClientError):
                mailbox.shutdown()
    except IMAPClientAbortError:
        raise ServerAway(tr("{host} cannot be reached.", host=server.host)) from None
    except (IMAPClientError, KeyError):
        raise ServerAway(tr("{host} gave an answer that I cannot read.", host=server.host)) from None
