"""A job that tells a chat of new mail from somebody, or about something. It calls no model."""

import re
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from sqlalchemy import Connection

from bot.access import Principal
from bot.errors import UserError
from bot.features.jobs import service as jobs_service
from bot.features.jobs.service import JobKind, Occurrence
from bot.features.mail.service import Mail, heading
from bot.gateway.turns import Reply
from i18n import english, tr
from memory.errors import Refusal
from memory.work import jobs

if TYPE_CHECKING:
    from adapters.mailbox.headers import Summary
    from bot.app import App

EVERY = "every 5m"
MOST_TOLD = 20


def matches(watched: str, mail: "Summary") -> bool:
    """Whether its sender and subject have all the words of one of the parts between commas."""
    text = f"{mail.sender} {mail.subject}".casefold()
    parts = (part.split() for part in re.split("[,，、]", watched.casefold()))
    return any(words and all(word in text for word in words) for words in parts)


async def _look(occurrence: Occurrence[None]) -> Reply:
    from adapters.mailbox.imap import Cursor, Mailbox

    job, mail = occurrence.job, occurrence.app.get(Mail)
    cursors = msgspec.json.decode(job.last_output or "{}", type=dict[int, Cursor])
    found, sources, reason = [], [], ""
    for connection in await mail.connected(await occurrence.run.principal()):
        cursor = cursors.setdefault(connection.id, Cursor(max(job.created, connection.created)))
        try:
            if connection.state == "expired":
                raise Refusal
            looking = partial(Mailbox.new_since, cursor=cursor)
            new, cursors[connection.id] = await mail.with_mailbox(connection, looking, unattended=True)
            if wanted := [one for one in new if matches(job.text, one)]:
                found += wanted
                sources.append(connection.source)
        except Refusal:  # its owner is told if that lasts, and the next look catches up
            reason = english("a mailbox could not be read")
    lines = [f"📧 {heading(one)}" for one in found[:MOST_TOLD]]
    lines += [tr("and {count} more", count=len(found) - MOST_TOLD)] if found[MOST_TOLD:] else []
    state = msgspec.json.encode(cursors).decode()
    return Reply(
        "\n".join(lines),
        outside=True,
        reason=reason,
        sources=sources,
        store=lambda db: jobs.change(db, job, last_output=state),
    )


WATCH = JobKind("mail", _look, label=english("Mail watch"), instant=True, if_late="run", needs=("/mail",))


def add(db: Connection, app: "App", actor: Principal, chat: str, words: str, typed: bool) -> str:
    if not (words := " ".join(words.split())).strip(",，、 "):
        raise UserError(tr("Write it like this: {usage}", usage="`/mail watch school.example, invoice`"))
    same = (job for job in jobs.listed(db, actor.audience, kind=WATCH.name) if job.state == "active")
    if job := next((job for job in same if (job.text, job.address) == (words, chat)), None):
        return jobs_service.confirmation(db, job)
    fields = {"text": words, "typed": typed, "schedule": EVERY, "zone": actor.person.zone.key}
    return jobs_service.add_in_chat(db, app, actor, WATCH, chat, **fields)
