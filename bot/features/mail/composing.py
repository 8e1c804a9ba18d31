"""A message that is to be sent or saved."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from email.headerregistry import Address
from pathlib import Path

from adapters.mailbox.headers import attach, inert, new_message
from agent.tools.base import ToolError

ADDRESS = re.compile(r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~.-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")
QUOTED_NAME = re.compile(r'"[^"]*"|[^,;<]*(?=<)')
MOST_RECIPIENTS = 50


@dataclass(frozen=True)
class Letter:
    sender: str
    sender_name: str
    to: Sequence[str]
    cc: Sequence[str]
    subject: str
    text: str
    files: Sequence[Path]
    thread: str
    key: str  # the same at each try

    @property
    def message_id(self) -> str:
        return f"<{self.key}@{self.sender.partition('@')[2]}>"

    def in_full(self) -> str:
        """All that its sender is to approve."""
        fields = {"From": self.sender, "To": ", ".join(self.to), "Cc": ", ".join(self.cc)}
        fields |= {"Subject": self.subject, "Attached": ", ".join(file.name for file in self.files)}
        return "".join(f"{name}: {value}\n" for name, value in fields.items() if value) + f"\n{self.text}"

    def as_bytes(self) -> bytes:
        message = new_message(self.message_id, self.thread.rpartition(" ")[2], self.thread.split())
        user, _, domain = self.sender.partition("@")
        message["From"] = Address(self.sender_name, user, domain)
        fields = {"To": ", ".join(self.to), "Cc": ", ".join(self.cc), "Subject": inert(self.subject)}
        for name in filter(fields.get, fields):
            message[name] = fields[name]
        message.set_content(self.text)
        for file in self.files:
            attach(message, file.name, file.read_bytes())
        return message.as_bytes()


def addresses(text: str) -> list[str]:
    """Without their display names, which could pass for another address."""
    bare = re.split(r"[\s,;<>，；]+", QUOTED_NAME.sub(" ", text[:10_000]))
    found = list(dict.fromkeys(filter(None, bare)))
    if wrong := next((one for one in found if not ADDRESS.fullmatch(one) or "=?" in one), None):
        raise ToolError(f"{wrong[:80]!r} is no mail address. Find it with search_mail, or ask the user.")
    if len(found) > MOST_RECIPIENTS:
        raise ToolError(f"A mail may have {MOST_RECIPIENTS} recipients.")
    return [
        f"{user}@{domain.encode('idna').decode()}"
        for user, _, domain in (one.partition("@") for one in found)
    ]
