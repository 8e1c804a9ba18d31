"""Notices for the admins. Each admin gets in their own language what `english` has made."""

import logging

from msgspec.structs import replace
from sqlalchemy import Connection

from bot.access import Access
from bot.gateway.channels import Channels
from i18n import retold
from memory import outbox
from memory.outbox import OutboxMessage
from memory.people import OPERATOR_ADDRESS
from memory.store import Store

log = logging.getLogger(__name__)


class Admins:
    def __init__(self, store: Store, access: Access, channels: Channels) -> None:
        self._store = store
        self.access = access
        self._channels = channels

    async def notify(self, text: str) -> None:
        await self._store.write(self.write, OutboxMessage(address="", text=text, bulk=True))

    def write(self, db: Connection, message: OutboxMessage) -> None:
        for number, address in enumerate(self.addresses(db)):
            with self.access.speaking_to(db, address):
                text = retold(message.text)
                buttons = [(retold(label), command) for label, command in message.buttons]
            key = f"{message.key[:12]}{number:x}"
            outbox.add(db, replace(message, address=address, text=text, buttons=buttons, key=key))

    def addresses(self, db: Connection) -> list[str]:
        """One for each admin, on a channel that works if they have one."""
        addresses = [min(chats, key=self._is_down) for chats in self.access.admins(db)]
        if not addresses:
            log.warning("no admin is configured, so a notice waits in `mynah chat`")
        return addresses or [OPERATOR_ADDRESS]

    def _is_down(self, address: str) -> bool:
        runner = self._channels.serving(address)
        return runner is None or bool(runner.fault)
