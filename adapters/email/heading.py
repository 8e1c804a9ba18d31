"""A mail's headers, read strictly where they say who wrote it."""

import re
from email.message import Message
from email.parser import HeaderParser
from email.utils import mktime_tz, parsedate_tz

from adapters.mailbox import headers
from adapters.mailbox.accounts import ADDRESS

MOST_BYTES, MOST_LINES = 200_000, 3000
# A signature covers the last of two such headers, and a reader takes the first.
SINGLE = ("from", "to", "cc", "subject", "date", "message-id", "content-type", "content-transfer-encoding")
_WELL_FORMED = re.compile(rb"(?:[!-9;-~]++:[^\r\n]*+\r?\n(?:[ \t][^\r\n]*+\r?\n)*+)++")
_NAME = r'(?P<name>(?:"(?:[^"\\]|\\.)*+"|[^<>",;:@]++)*+|(?P<same>[^\s<>]+)\s*)'
_SENDER = re.compile(
    rf"{_NAME}<(?P<angled>{ADDRESS.pattern})>|(?P<bare>{ADDRESS.pattern})(?: ?\([^()<>@]*\))?"
)
_LIST_HEADERS = ("List-Id", "List-Unsubscribe", "List-Post")
_AUTOMATIC_HEADERS = (
    *_LIST_HEADERS,
    "X-Failed-Recipients",
    "X-Autoreply",
    "X-Autorespond",
    "X-QQ-Auto-Reply",
)
_ROBOT = re.compile(r"(?:mailer-daemon|postmaster|(?:.*[-_.])?(?:no|do[-_.]?not)[-_.]?reply(?:[-_.+].*)?)@")
_AUTOMATIC_SUBJECT = re.compile(
    r"(?:automatic reply|(?:out of office )?auto-?(?:reply|response)|automatische antwort"
    r"|respuesta automática|réponse automatique|resposta automática|автоматический ответ|автоответ"
    r"|自动[回答]复|自動(?:回覆|応答|返信))\s*[:：]",
    re.I,
)


def untagged(address: str) -> str:
    """Mail to mynah+school@ reaches mynah@."""
    return re.sub(r"\+[^@]*", "", address)


class Heading:
    def __init__(self, raw: bytes) -> None:
        end = re.search(rb"\n\r?\n|\Z", raw[:MOST_BYTES])
        block = raw[: end.start() + 1 if end else 0]
        self.fields: Message = HeaderParser().parsestr(headers.as_text(block))
        self.size = len(block)
        self.is_ambiguous = (
            not _WELL_FORMED.fullmatch(block)
            or block.count(b"\n") > MOST_LINES
            or len(self.text("Content-Type")) > 2000
            or any(len(self.fields.get_all(name, ())) > 1 for name in SINGLE)
        )
        self.subject = headers.decoded(self.fields, "Subject")
        self.sender, self.sender_name = self._sender()

    def text(self, name: str) -> str:
        """The first such header, unfolded."""
        return " ".join(str(self.fields.get(name, "")).split())

    def addresses(self, name: str) -> list[str]:
        """Without those that stand in a display name."""
        listed = re.sub(r'"(?:[^"\\]|\\.)*+"?|\([^()]*\)', " ", self.text(name)[:20_000])
        found = (ADDRESS.search(part.rpartition("<")[2][:400]) for part in re.split("[,;]", listed))
        return [match[0].lower() for match in found if match]

    def names(self, field: str, mailbox: str) -> bool:
        return untagged(mailbox) in map(untagged, self.addresses(field))

    @property
    def ancestors(self) -> list[str]:
        """The ids of the mails before it in its thread, its parent's last."""
        listed = headers.ids_in(self.text("References"))
        parent = headers.ids_in(self.text("In-Reply-To"))[:1]
        return listed + [one for one in parent if one not in listed]

    @property
    def written(self) -> float | None:
        try:
            return mktime_tz(date) if (date := parsedate_tz(self.text("Date"))) else None
        except (ValueError, OverflowError):
            return None

    @property
    def is_bounce(self) -> bool:
        """Or another report on delivery."""
        return (
            str(self.fields.get_param("report-type")).lower().endswith("delivery-status")
            or "X-Failed-Recipients" in self.fields
            or bool(re.search("mailer-daemon|postmaster@", self.text("From"), re.I))
        )

    @property
    def is_automatic(self) -> bool:
        """A bounce, a receipt, a vacation reply, or mail from a list. Answering one can start a loop."""
        return bool(
            self.text("Auto-Submitted").lower().partition(";")[0].strip() not in ("", "no")
            or self.text("Precedence").lower() in ("bulk", "list", "junk", "auto_reply")
            or self.text("Return-Path") == "<>"
            or self.fields.get_content_type() == "multipart/report"
            or any(name in self.fields for name in _AUTOMATIC_HEADERS)
            or _ROBOT.match(self.sender)
            or _AUTOMATIC_SUBJECT.match(self.subject)
        )

    def _sender(self) -> tuple[str, str]:
        """Empty unless every reader would find the same single address."""
        text = self.text("From")
        if len(text) > 1000 or not (match := _SENDER.fullmatch(text)):
            return "", ""
        address = (match["angled"] or match["bare"]).lower()
        if "=?" in address or (match["same"] or address).lower() != address:
            return "", ""
        name = headers.decoded_text(re.sub(r'\\(.)|"', r"\1", match["name"] or ""))
        return address, name if name and "@" not in name else address.partition("@")[0]
