"""A reply as a mail."""

from email.headerregistry import Address
from email.message import EmailMessage

from adapters.channel import Outgoing
from adapters.email import phrases
from adapters.email.envelopes import COMMAND
from adapters.mailbox.headers import Summary, attach, inert, new_message
from adapters.markdown import to_html
from adapters.page import Page

SUBJECT_CHARS = 70


def compose(
    sender: str, to: str, ids: tuple[str, str], message: Outgoing, parent: Summary | None, file: bytes
) -> EmailMessage:
    message_id, marker = ids
    user, _, domain = sender.partition("@")
    before = parent.thread.split() if parent else []
    mail = new_message(message_id, "".join(before[-1:]), [*before, marker])
    name = message.file.name if message.file else ""
    mail["From"], mail["To"] = Address("Mynah", user, domain), to
    mail["Subject"] = inert(
        _reply_subject(parent.subject) if parent else _first_words(message.page.text or name)
    )
    # Vacation replies and other bots must not answer it.
    mail["Auto-Submitted"] = "auto-replied" if message.answers else "auto-generated"
    mail["X-Auto-Response-Suppress"] = "OOF, AutoReply"
    mail.set_content(_plain(message.page), cte="base64")
    if message.file:
        attach(mail, name, file)
    else:
        mail.add_alternative(
            f'<div style="white-space:pre-wrap">{to_html(message.page)}</div>', "html", cte="base64"
        )
    return mail


def _reply_subject(subject: str) -> str:
    """A command's arguments can hold a password."""
    topic = phrases.PREFIXES.sub("", subject, 1)
    return f"Re: {command[0] if (command := COMMAND.match(topic)) else topic}".strip()


def _first_words(text: str) -> str:
    line = " ".join(text.strip().partition("\n")[0].split())
    return line if len(line) <= SUBJECT_CHARS else f"{line[: SUBJECT_CHARS - 1]}…"


def _plain(page: Page) -> str:
    pieces, position = [], 0
    for span in sorted(page.spans, key=lambda span: span.end):
        if span.style == "link" and page.text[span.start : span.end] != span.detail:
            pieces += [page.text[position : span.end], f" ({span.detail})"]
            position = span.end
    return "".join(pieces) + page.text[position:]
