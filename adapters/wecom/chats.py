"""What is known of each chat from the messages that came from it. WeCom has no way to ask."""

import hashlib
import time

from adapters.envelope import Envelope
from adapters.recent import Recent

DIRECT, GROUP = 1, 2  # WeCom's `chat_type`
MEMBER_SECONDS = 3600


class Chats:
    """Kept in the cursors. Those outlive an erasure, so a user id, which is often a name, is hashed."""

    def __init__(self) -> None:
        self._cursors: dict[str, str] = {}
        self._requests: Recent[tuple[str, str], str] = Recent()
        self._last_writers: dict[str, tuple[str, float]] = {}  # by group, with the time

    def load(self, cursors: dict[str, str]) -> None:
        self._cursors = cursors

    def note(self, envelope: Envelope, request_id: str) -> dict[str, str]:
        """Returns the cursors to store with the envelope. A press has no `request_id` to reply on."""
        chat = envelope.address.chat
        cursors = {_name("type", chat): str(DIRECT if envelope.direct else GROUP)}
        if request_id:
            cursors[_name("request", chat)] = self._requests[chat, envelope.id] = request_id
        if not (envelope.direct or envelope.pressed):  # a card may outlast its reader's time in the group
            self._last_writers[chat] = envelope.sender.id, time.monotonic()
        elif not self.is_member(chat, envelope.sender.id):
            self.moved_on(chat)
        self._cursors |= cursors
        return cursors

    def type_of(self, chat: str) -> int | None:
        """`None` if nobody has written there."""
        return int(self._cursors.get(_name("type", chat), 0)) or None

    def request_of(self, chat: str, envelope_id: str) -> str | None:
        """The id on which to reply to that message, or else to the chat's latest."""
        return self._requests.get((chat, envelope_id)) or self._cursors.get(_name("request", chat))

    def is_member(self, chat: str, user: str) -> bool:
        """Only the last to write there. Anybody else may have left, and must not read what came after."""
        writer, when = self._last_writers.get(chat, ("", 0))
        return writer == user and time.monotonic() - when < MEMBER_SECONDS

    def moved_on(self, chat: str) -> None:
        self._last_writers.pop(chat, None)


def _name(fact: str, chat: str) -> str:
    return f"{fact}:{hashlib.sha256(chat.encode()).hexdigest()[:32]}"
