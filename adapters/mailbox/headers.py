"""Reads and writes headers. A `Summary` is what a list of mail shows of each message."""

import email
import email.policy
import mimetypes
import re
from collections.abc import Sequence
from contextlib import suppress
from email.message import EmailMessage, Message
from email.utils import formatdate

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
    message = email.message_from_string(as_text(raw[:MOST_BYTES]))
    ids = ids_in(f"{message['References']} {message['Message-ID']}")
    return Summary(
        folder=folder,
        uid=uid,
        received=received,
        unread=unread,
        sender=decoded(message, "From"),
        to=decoded(message, "To"),
        reply_to=decoded(message, "Reply-To"),
        subject=decoded(message, "Subject"),
        thread=" ".join(ids[-20:]),
        bulk="List-Unsubscribe" in message
        or decoded(message, "Precedence").lower() in ("bulk", "list", "junk"),
    )


def encoding_of(data: bytes) -> str:
    """For text that names none."""
    try:
        data.decode()
    except UnicodeDecodeError:
        import chardet

        return chardet.detect(data)["encoding"] or "utf-8"
    return "utf-8"


def as_text(block: bytes) -> str:
    # Mail from China names GB2312 and uses GBK.
    return re.sub(r"(?i)=\?gb2312\?", "=?gb18030?", block.decode(encoding_of(block), "replace"))


def ids_in(text: str) -> list[str]:
    return [one for one in re.findall(r"<[!-;=?-~]{1,250}>", text) if "=?" not in one]


def decoded(message: Message, name: str) -> str:
    return decoded_text(str(message.get(name, "")))


def decoded_text(value: str) -> str:
    """As free text, since the parser of addresses fails on some that senders write."""
    text = " ".join(value.split())[:2000]
    with suppress(ValueError):  # an encoded word that is not Unicode must not hide the mail behind it
        text = str(email.policy.default.header_factory("Subject", text))
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())[:300]


def inert(subject: str) -> str:
    """Text that looks encoded would be decoded, into something that its sender never saw."""
    return subject.replace("=?", "= ?")


def new_message(message_id: str, parent: str, references: Sequence[str]) -> EmailMessage:
    """The library would encode an id that is longer than a line, as Outlook's are, and break the thread."""
    message = EmailMessage(email.policy.SMTP.clone(cte_type="7bit", refold_source="none"))
    fields = {"Message-ID": message_id, "In-Reply-To": parent, "References": "\n ".join(references)}
    for name in filter(fields.get, fields):
        message.set_raw(name, fields[name])
    message["Date"] = formatdate(usegmt=True)
    return message


def attach(message: EmailMessage, name: str, content: bytes) -> None:
    kind, _, subtype = (mimetypes.guess_type(name)[0] or "application/octet-stream").partition("/")
    kind, subtype = ("application", "octet-stream") if kind == "message" else (kind, subtype)
    message.add_attachment(content, kind, subtype, filename=inert(" ".join(name.split())))
