"""Whether an alert would reach anybody."""

from sqlalchemy import Connection

from bot.access import Access
from bot.health.types import CheckResult, Subject
from memory.reports import health

KEY = "admins"
FIX = "An admin should unblock the bot and write to it, or add another admin."


async def check(subject: Subject) -> list[CheckResult]:
    if not subject.store:
        return []
    fault = await subject.store.read(_fault, Access(subject.config.channels))
    return [CheckResult(KEY, "Reaching an admin", fault, FIX)]


def _fault(db: Connection, access: Access) -> str:
    refusals = {address: health.refusal(db, address) for chats in access.admins(db) for address in chats}
    if not refusals or not all(refusals.values()):
        return ""
    address, reason = min(refusals.items())
    return f"No admin gets alerts. The last message to {address} was undeliverable: {reason}"
