"""Which conversation a mail belongs to, and what a reply there must say to join its thread.

Each mail that Mynah sends has a marker among its References, which comes back with the answer even if the
provider has replaced the Message-ID. Only numbers and digests are stored; subjects stay in the mailbox.
"""

import hashlib
import hmac
import re
import secrets
import time
from collections.abc import Mapping
from itertools import islice

from msgspec import Struct

from adapters.email.heading import Heading
from adapters.envelope import Address
from adapters.mailbox.headers import Summary
from adapters.recent import Recent

MOST_CHECKED = 50  # of the ids in a bounce
_OURS = re.compile(r"<mynah\.(main|[0-9a-f]{12})\.([0-9a-f]{10}(?:-\d{1,13})?)\.([0-9a-f]{12})@")


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def sent_id(key: str) -> str:
    """Short, since some programs mangle an id that does not fit in a line."""
    return digest(key)[:10]


class Place(Struct, frozen=True):
    thread: str  # empty for a reply to a mail that was in no thread, such as a reminder
    replies_to: str = ""  # the `sent_id` of the mail of Mynah's that it answers
    follows_own: bool = False  # it answers the sender's last mail to Mynah
    is_stale: bool = False  # Mynah has asked something since the mail that it answers


class Threads:
    def __init__(self) -> None:
        self._cursors: dict[str, str] = {}
        self._latest: Recent[str, Summary] = Recent()

    def load(self, cursors: Mapping[str, str]) -> dict[str, str]:
        """Returns the cursors to store."""
        self._cursors = dict(cursors)
        return {} if "seal" in cursors else self._set("seal", secrets.token_hex(16))

    def ids(self, address: Address, key: str, domain: str) -> tuple[str, str]:
        """A new mail's Message-ID, which is the same at each try, and its marker."""
        thread = address.thread or "main"

        def id_with(stamp: str) -> str:
            return f"<mynah.{thread}.{stamp}.{self._seal(address.chat, thread, stamp)}@{domain}>"

        return id_with(sent_id(key)), id_with(f"{sent_id(key)}-{_now()}")

    def place_of(self, heading: Heading, fallback: str) -> Place:
        sender, ancestors = heading.sender, heading.ancestors
        ours = {
            one: (match[1], match[2])
            for one in ancestors
            if (match := _OURS.match(one)) and self._went_to(match, sender)
        }
        root = ancestors[0] if ancestors else heading.text("Message-ID") or fallback
        thread = [*ours.values()][-1][0].removeprefix("main") if ours else digest(sender, root)[:12]
        if not ancestors:
            return Place(thread)
        key = digest(sender, thread)
        # The marker stands just before the id of the mail that brought it.
        before, last = [ours.get(one, ("", ""))[1] for one in ["", *ancestors][-2:]]
        replies_to, _, sent = (before if "-" in before else last).partition("-")
        question, _, asked = self._cursors.get(f"asked {key}", "").partition("-")
        return Place(
            thread,
            replies_to,
            follows_own=self._cursors.get(f"latest {key}", "").endswith(digest(ancestors[-1])),
            is_stale=bool(question) and replies_to != question and int(sent or 0) < int(asked),
        )

    def names_mail_to(self, text: str, reader: str) -> bool:
        """Whether it holds the id of a mail that Mynah sent them."""
        return any(self._went_to(match, reader) for match in islice(_OURS.finditer(text), MOST_CHECKED))

    def note(self, address: Address, mail: Summary) -> dict[str, str]:
        """It is the latest in its thread. Returns the cursors to store."""
        key = digest(address.chat, address.thread)
        self._latest[key] = mail
        return self._set(f"latest {key}", _pointer(mail))

    def note_question(self, address: Address, key: str) -> dict[str, str]:
        """Returns the cursors to store."""
        return self._set(f"asked {digest(address.chat, address.thread)}", f"{sent_id(key)}-{_now()}")

    def latest(self, address: Address) -> Summary | int | None:
        """After a restart, only its UID."""
        key = digest(address.chat, address.thread)
        stored = self._cursors.get(f"latest {key}")
        return self._latest.get(key) or (int(stored.split()[0]) if stored else None)

    def is_latest(self, address: Address, mail: Summary) -> bool:
        """A UID names another mail once the server has numbered the inbox anew."""
        return self._cursors.get(f"latest {digest(address.chat, address.thread)}") == _pointer(mail)

    def _went_to(self, id: re.Match[str], reader: str) -> bool:
        return hmac.compare_digest(id[3], self._seal(reader, id[1], id[2]))

    def _seal(self, *parts: str) -> str:
        """A reply proves that its writer got Mynah's mail only if nobody can make the marker up."""
        return hmac.new(self._cursors["seal"].encode(), " ".join(parts).encode(), "sha256").hexdigest()[:12]

    def _set(self, name: str, value: str) -> dict[str, str]:
        self._cursors[name] = value
        return {name: value}


def _now() -> int:
    return time.time_ns() // 1_000_000


def _pointer(mail: Summary) -> str:
    return f"{mail.uid} {digest(mail.thread.rpartition(' ')[2])}"
