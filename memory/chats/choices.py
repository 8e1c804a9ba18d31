"""The numbers that stand for a sent message's buttons, on a platform that cannot show them.

No two open choices in a chat share a number, so one that is typed late cannot choose from a newer message.
"""

import time

from sqlalchemy import ColumnElement, Connection, select, update

from memory.outbox import OutboxMessage, change, outbox
from memory.schema import fetch

OPEN_SECONDS = 7 * 86_400


def number(db: Connection, message: OutboxMessage, address: str) -> int:
    """Give its buttons the lowest free numbers in a row, and return the first."""
    first = 1
    for other in _open(db, address):
        if first + len(message.buttons) > other.first_choice:
            first = max(first, other.last_choice + 1)
    change(db, message, offered_at=address, first_choice=first, last_choice=first + len(message.buttons) - 1)
    return first


def command_for(db: Connection, address: str, number: int, replies_to: str = "") -> str | None:
    for message in _meant(db, address, replies_to):
        if message.first_choice <= number <= message.last_choice:
            index = number - message.first_choice
            if index < len(message.buttons):
                return message.buttons[index][1]
            return f"/answer {message.question} {index + 1}" if message.question else None
    return None


def buttons(db: Connection, address: str, replies_to: str) -> list[tuple[str, str]]:
    """The open ones. None while the chat's own turn asks, since typed words are then its answer."""
    meant = _meant(db, address, replies_to)
    return [] if any(one.asks for one in meant) else [button for one in meant for button in one.buttons]


def close(db: Connection, address: str) -> None:
    """The talk has moved on, so a number is a message again. Only a question that waits stays open."""
    done = [message.id for message in _offered(db, address) if not (message.question and message.buttons)]
    if done:
        sent = outbox.c.finished.is_not(None) | outbox.c.in_flight_since.is_not(None)
        db.execute(update(outbox).where(outbox.c.id.in_(done), sent).values(offered_at=None))


def _meant(db: Connection, address: str, replies_to: str) -> list[OutboxMessage]:
    """A reply to an older message, whose numbers have been given out again, chooses nothing."""
    found = _open(db, address)
    return [one for one in found if not replies_to or one.file or one.sent_as in (None, replies_to)]


def _open(db: Connection, address: str) -> list[OutboxMessage]:
    """A question to the chat's own turn frees its numbers as it ends, so that the next begins with 1."""
    since = time.time() - OPEN_SECONDS
    offered = _offered(db, address, outbox.c.finished.is_(None) | (outbox.c.finished > since))
    return [message for message in offered if message.buttons or not message.asks]


def _offered(db: Connection, address: str, *conditions: ColumnElement[bool]) -> list[OutboxMessage]:
    query = select(outbox).where(outbox.c.offered_at == address, *conditions)
    return fetch(db, OutboxMessage, query.order_by(outbox.c.first_choice))
