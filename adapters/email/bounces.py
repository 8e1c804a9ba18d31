"""Finds whose mail a bounce says has failed. Anybody can write one, so it must hold that mail's sealed id."""

import re

from adapters.email.heading import Heading
from adapters.email.threads import Threads
from adapters.mailbox.accounts import ADDRESS
from i18n import english

MOST_READERS = 20
# The returned mail's own To is needed where its reader's provider has forwarded it.
_READER = re.compile(r"^(?:to|x-failed-recipients|(?:final|original)-recipient):(.{0,400})", re.I | re.M)


def failure(raw: bytes, heading: Heading, threads: Threads) -> tuple[str, str] | None:
    """The reader, and the reason. A receipt, a vacation reply or a warning of delay is no failure."""
    if not heading.is_bounce:
        return None
    text = raw.decode("latin-1")
    actions = re.findall(r"(?im)^action: *(\w+)", text)
    if actions and "failed" not in map(str.lower, actions):
        return None
    named = (ADDRESS.search(line) for line in _READER.findall(text)[:MOST_READERS])
    for reader in (match[0].lower() for match in named if match):
        if threads.names_mail_to(text, reader):
            status = re.search(r"(?im)^status: *([45]\.\d{1,3}\.\d{1,3})", text)
            return reader, english("the mail came back (status {code})", code=status[1] if status else "?")
    return None
