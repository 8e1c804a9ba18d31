"""The two kinds of job: a digest of what is new in a chat, and the usage report."""

import asyncio
import time

from sqlalchemy import Connection

from agent.models.types import ContextOverflow
from bot.app import App
from bot.errors import UserError
from bot.features.jobs import service
from bot.features.jobs.service import JobKind, Occurrence
from bot.gateway.turns import Reply, Run
from i18n import english, tr
from memory import lanes, provenance, watermarks
from memory.knowledge import backlogs
from memory.lazy import lazy_imports
from memory.work.jobs import Job

with lazy_imports():
    from bot.features.digests import usage_report, writing

FIRST_DIGEST_DAYS = 7
MOST_MESSAGES = 5000


async def digest(app: App, run: Run, zone: str, job: int | None = None) -> Reply:
    """Empty, and without a model call, if nobody has said anything."""
    principal = await run.principal()
    chats = [*app.config.channels, "terminal", "web", lanes.RECORDING.rstrip(":")]
    first_since = time.time() - FIRST_DIGEST_DAYS * 86400
    said = await app.store.read(backlogs.for_digest, principal.audience, chats, first_since, MOST_MESSAGES)
    if not any(message.role == "user" for message in said):
        return Reply()
    spender = run.spender(principal, "digest", job)
    model = await app.models.capabilities(auxiliary=True)
    tiny = not model.tools and model.context < writing.SMALL_WINDOW

    async def complete(instructions: str, material: str, tokens: int | None) -> str:
        instructions = writing.IN_BRIEF if tiny else instructions
        return await app.models.complete(instructions, material, spender, max_tokens=tokens)

    try:
        text = await writing.write(said, complete, model.context, zone)
    except ContextOverflow:
        raise UserError(tr("The model's context window is too small to write a digest.")) from None
    if tiny:
        text += "\n\n" + tr("(A very small model wrote this, so details may be wrong.)")
    if len(said) == MOST_MESSAGES:
        text += "\n\n" + tr("More has been said since; /digest goes on from here.")

    def store(db: Connection) -> None:
        watermarks.advance(db, "digest", run.turn.scope, said[-1].id)
        copy = Reply(text, sources=provenance.rows("messages", said))
        entry = service.join_conversation(db, run, principal, copy)
        reply.sources.append(entry.source)

    reply = Reply(text, store=store)
    return reply


async def _run_digest(occurrence: Occurrence[None]) -> Reply:
    return await digest(occurrence.app, occurrence.run, occurrence.job.zone, occurrence.job.id)


async def _run_report(occurrence: Occurrence[None]) -> Reply:
    return await report(occurrence.app, occurrence.run)


async def report(app: App, run: Run) -> Reply:
    from bot.features.digests import chart  # Pillow is slow to import

    now, path = time.time(), f"files/{run.turn.scope}/{run.turn.author}/usage.png"
    await asyncio.to_thread(
        chart.draw, await run.store.read(usage_report.tokens_by_day, now), app.home / path
    )
    return Reply(await run.store.read(usage_report.write, now), file=path)


def _require_own_chat(job: Job) -> None:
    if job.address != job.origin:
        raise UserError(tr("A digest goes to the chat that it sums up. Subscribe there with /digest."))


DIGEST = JobKind(
    "digest",
    _run_digest,
    label=english("Digest"),
    needs=("/digest",),
    validate=_require_own_chat,
    on_delete=lambda db, job: tr("I no longer record this room.") if job.scope != job.author else None,
    records_room=True,
    joins_conversation=False,  # `digest` adds it, with the messages that it sums up as its sources
)
REPORT = JobKind("report", _run_report, label=english("Usage report"), role="admin")
