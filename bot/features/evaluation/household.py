"""The family of a scratch home, and the platform on which they write."""

import time
from itertools import count
from pathlib import Path

from adapters.channel import ChannelConfig, Outgoing, Preview
from adapters.envelope import Address, Attachment, Envelope, Sender
from adapters.local import LocalChannel
from bot.features.evaluation.tasks import Chat, Task

CHANNEL = "chat"
MEMBERS: tuple[Chat, ...] = ("sender", "partner", "child")
IDS: dict[Chat, str] = {"sender": "1001", "partner": "1002", "child": "1003", "room": "2001"}
CHATS = {number: chat for chat, number in IDS.items()}
NAMES = {
    "en": ("Anna", "Ben", "Mia", "Family"),
    "zh": ("李娜", "王伟", "小雨", "家庭群"),
    "de": ("Katrin", "Jonas", "Lena", "Familie"),
    "es": ("Marta", "Pablo", "Lucía", "Familia"),
    "fr": ("Claire", "Julien", "Léa", "Famille"),
    "pt": ("Ana", "Rafael", "Bia", "Família"),
    "ru": ("Ольга", "Борис", "Маша", "Семья"),
    "ja": ("由美", "健太", "さくら", "家族"),
}
# Nobody is an admin, so nothing that needs one's approval, such as a command with the network, can run.
ACCESS = ChannelConfig(allow=[IDS[member] for member in MEMBERS], rooms=[IDS["room"]])


def address_of(chat: Chat) -> Address:
    return Address(CHANNEL, IDS[chat])


class Household(LocalChannel):
    def __init__(self, task: Task, zone: str, folder: Path) -> None:
        super().__init__(CHANNEL, folder)
        self.task = task
        self.zone = zone
        self.names = dict(zip(IDS, NAMES[task.language], strict=True))
        self.received: list[tuple[Chat, Outgoing]] = []
        self._ids = count(1)

    def envelope(self, text: str) -> Envelope:
        """From the sender, in the task's chat."""
        number = next(self._ids)
        in_room = self.task.chat == "room"
        attached = self.task.given.attached if number == 1 else ()
        return Envelope(
            address=address_of(self.task.chat),
            id=str(number),
            sender=Sender(IDS["sender"], self.names["sender"], self.zone),
            text=text,
            time=time.time(),
            direct=not in_room,
            mentioned=in_room,
            chat_name=self.names["room"] if in_room else "",
            attachments=tuple(Attachment("document", name, "text/plain", name) for name in attached),
        )

    async def send(self, address: Address, message: Outgoing) -> str:
        if not message.replaces:  # an edit, as of a question that was answered
            self.received.append((CHATS[address.chat], message))
        return message.key

    async def preview(self, address: Address, preview: Preview) -> None:
        """Only what stays in the chat is judged."""

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return self.task.given.attached[attachment.handle].encode()

    async def is_member(self, chat: str, user_id: str) -> bool:
        return chat == IDS["room"]
