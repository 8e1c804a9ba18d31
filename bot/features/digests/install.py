"""`/digest`, the digests that it subscribes to, and the admins' usage report."""

import time

from sqlalchemy import Connection

from agent.models.types import ContextOverflow
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.digests import usage_report, writing
from bot.features.jobs import service
from bot.features.jobs.service import JobKind, Occurrence
from bot.gateway.turns import Reply, Run
from memory import lanes, provenance, rooms
from memory.chats import digests
from memory.work import jobs
from memory.work.jobs import Job
from scheduler import phrases
from scheduler.schedules import Once

AFTER = ("jobs",)
FIRST_DIGEST_DAYS = 7
MOST_MESSAGES = 5000
RECORDING = (
    "To write it, I now record every message in this room, also those not addressed to me. "
    "/digest off ends the digest and the recording."
)
NOT_RECORDING = "I only keep what is said to me here. `/digest daily 18:00` makes me record the whole room."
OFF = ("off", "stop", "cancel", "unsubscribe")


async def digest_command(call: Call[App]) -> str | Reply:
    words = call.argument.lower()
    if words.split()[:1] == ["usage"]:
        return await _usage_command(call, words.removeprefix("usage").strip())
    if words in ("", "now"):
        reply = await _digest(call.app, call.run, service.known_zone(call) or "UTC")
        reply.text = reply.text or "Nothing new has been said since the last digest."
        if call.room and not call.room.recording:
            reply.text += f"\n\n{NOT_RECORDING}"
        return reply
    return await _subscription(call, DIGEST, words)


async def _run_digest(occurrence: Occurrence[None]) -> Reply:
    return await _digest(occurrence.app, occurrence.run, occurrence.job.zone, occurrence.job.id)


async def _run_report(occurrence: Occurrence[None]) -> str:
    return await occurrence.run.store.read(usage_report.write, time.time())


def _require_own_chat(job: Job) -> None:
    if job.address != job.origin:
        raise UserError("A digest goes to the chat that it sums up. Subscribe there with /digest.")


DIGEST = JobKind(
    "digest",
    _run_digest,
    label="Digest",
    validate=_require_own_chat,
    on_delete=lambda db, job: "I no longer record this room." if job.scope != job.author else None,
    records_room=True,
    joins_conversation=False,  # `_digest` adds it, with the messages that it sums up as its sources
)
REPORT = JobKind("report", _run_report, label="Usage report", role="admin")


async def _usage_command(call: Call[App], words: str) -> str | Reply:
    if call.room or not call.person.is_at_least("admin"):
        raise UserError("The usage report is for admins, in a direct chat.")
    if not words:
        return await call.app.store.read(usage_report.write, time.time())
    return await _subscription(call, REPORT, words)


async def _subscription(call: Call[App], kind: JobKind, when: str) -> Reply:
    """A chat has one of each kind, so a new one replaces the old."""
    key = f"{kind.name}:{call.audience.scope}"
    if when in OFF:
        if not (job := await call.app.store.read(jobs.with_key, key)):
            raise UserError("There is no such subscription here.")
        return service.act_in_chat(call, "delete", job.id)
    zone = await service.zone_for(call, when)
    if isinstance(phrases.parse(when, zone, time.time()), Once):
        raise UserError("Say how often, as in `/digest daily 18:00` or `/digest weekly mon 09:00`.")

    def subscribe(db: Connection) -> str:
        if earlier := jobs.with_key(db, key):
            jobs.remove(db, earlier)
        confirmation = service.add_in_chat(db, call, kind, schedule=when, zone=zone, key=key)
        if not call.room:
            return confirmation
        rooms.change(db, call.room.scope, recording=True)
        return f"{confirmation}\n\n{RECORDING}"

    return Reply.written(subscribe)


async def _digest(app: App, run: Run, zone: str, job: int | None = None) -> Reply:
    """Empty, and without a model call, if nobody has said anything."""
    turn = run.turn
    principal = await run.principal()
    chats = [*app.config.channels, "terminal", "web", lanes.RECORDING.rstrip(":")]
    first_since = time.time() - FIRST_DIGEST_DAYS * 86400
    said = await app.store.read(digests.unread, principal.audience, chats, first_since, MOST_MESSAGES)
    if writing.is_quiet(said):
        return Reply()
    spender = run.spender(principal, "digest", job)
    model = await app.models.capabilities(auxiliary=True)
    tiny = not model.tools and model.context < writing.SMALL_WINDOW

    async def complete(instructions: str, material: str, tokens: int | None) -> str:
        try:
            return await app.models.complete(
                writing.IN_BRIEF if tiny else instructions, material, spender, max_tokens=tokens
            )
        except ContextOverflow:
            raise writing.TooLong from None

    try:
        text = await writing.write(said, complete, model.context, zone)
    except writing.TooLong:
        raise UserError("The model's context window is too small to write a digest.") from None
    if tiny:
        text += "\n\n(A very small model wrote this, so details may be wrong.)"
    if len(said) == MOST_MESSAGES:
        text += "\n\nMore has been said since; /digest goes on from here."

    def store(db: Connection) -> None:
        digests.mark(db, turn.scope, said[-1].id)
        copy = Reply(text, sources=provenance.rows("messages", said))
        entry = service.join_conversation(db, run, principal, copy)
        reply.sources.append(entry.source)

    reply = Reply(text, store=store)
    return reply


def install(app: App) -> None:
    app.get(service.JobKinds).add(DIGEST, REPORT)
    usage = "[daily 18:00|weekly mon 09:00|off]"
    app.commands.add("digest", "Sum up what is new, now or regularly", digest_command, usage=usage)
