"""What a list of mail shows of each message."""

import email
import email.policy
import re
from email.message import Message

from msgspec import Struct

FIELDS = "FROM TO REPLY-TO SUBJECT MESSAGE-ID REFERENCES LIST-UNSUBSCRIBE PRECEDENCE"
MOST_BYTES = 16_000


class Summary(Struct, kw_only=True):
    folder: str
    uid: int
    received: float
    unread: bool
    sender: str
    to: str
    reply_to: str
    subject: str
    thread: str  # the ids for a reply's References, its own last
    bulk: bool  # a newsletter or the like
    connection: int = 0

    @property
    def id(self) -> str:
        return f"{self.connection}:{self.folder}:{self.uid}"


def summary(raw: bytes, folder: str, uid: int, received: float, unread: bool) -> Summary:
    # Mail from China names GB2312 and uses GBK.
    text = re.sub(r"(?i)=\?gb2312\?", "=?gb18030?", raw[:MOST_BYTES].decode(errors="replace"))
    message = email.message_from_string(text)
    ids = re.findall(r"<[!-;=?-~]{1,250}>", f"{message['References']} {message['Message-ID']}")
    return Summary(
        folder=folder,
        uid=uid,
        received=received,
        unread=unread,
        sender=_decoded(message, "From"),
        to=_decoded(message, "To"),
        reply_to=_decoded(message, "Reply-To"),
        subject=_decoded(message, "Subject"),
        thread=" ".join(ids[-20:]),
        bulk="List-Unsubscribe" in message
        or _decoded(message, "Precedence").lower() in ("bulk", "list", "junk"),
    )


def _decoded(message: Message, name: str) -> str:
    """As free text, since the parser of addresses fails on some that senders write."""
    value = " ".join(str(message.get(name, "")).split())[:2000]
    text = str(email.policy.default.header_factory("Subject", value))
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())[:300]
