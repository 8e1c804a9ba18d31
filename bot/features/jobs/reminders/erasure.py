"""A reminder goes with its author's data. Whoever relies on it is told, without its words or their name."""

from collections.abc import Sequence

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from i18n import speaking, tr
from memory import locales, outbox, people, rooms
from memory.outbox import OutboxMessage
from memory.work import jobs
from scheduler.zones import moment_in_words


def tell_of_erasure(db: Connection, scopes: Sequence[int], home_locale: str) -> None:
    for job in jobs.pending_by(db, scopes):
        channel, _, chat = job.address.partition("/")[0].partition(":")
        reader = rooms.find(db, channel, chat) or people.at(db, channel, chat)
        if not reader or reader.scope in scopes:
            continue
        with speaking(locales.at(db, job.address, home_locale)):
            text = tr(
                "{label}, next due on {time}, has ended, because whoever set it has erased their data. "
                "If you still need it, set it again.",
                label=job.label,
                time=moment_in_words(job.next_run or 0, job.zone),
            )
        outbox.add(db, OutboxMessage(address=job.address, text=escape_markdown(text), scope=reader.scope))
        jobs.change(db, job, next_run=None)  # so that a repeated erasure tells nobody twice
