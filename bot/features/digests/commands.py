"""`/digest`: a digest or the usage report, now or by subscription."""

from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.digests import service
from bot.features.digests.kinds import DIGEST, REPORT, digest, report
from bot.features.jobs import service as jobs
from bot.features.jobs.service import JobKind
from bot.gateway.turns import Reply
from i18n import tr, tr_noop

NOT_RECORDING = tr_noop(
    "I only keep what is said to me here. `/digest daily 18:00` makes me record the whole room."
)


async def digest_command(call: Call[App]) -> str | Reply:
    words = call.argument.lower()
    if words.split()[:1] == ["usage"]:
        return await _usage_command(call, words.removeprefix("usage").strip())
    if words in ("", "now"):
        reply = await digest(call.app, call.run, call.person.zone.key)
        reply.text = reply.text or tr("Nothing new has been said since the last digest.")
        if call.room and not call.room.recording:
            reply.text += f"\n\n{tr(NOT_RECORDING)}"
        return reply
    return await _subscription(call, DIGEST, words)


async def _usage_command(call: Call[App], words: str) -> str | Reply:
    if call.room or not call.person.is_at_least("admin"):
        raise UserError(tr("The usage report is for admins, in a direct chat."))
    if not words:
        return await report(call.app, call.run)
    return await _subscription(call, REPORT, words)


async def _subscription(call: Call[App], kind: JobKind, when: str) -> Reply:
    app, actor = call.app, call.principal
    if jobs.is_off(when):
        return Reply.written(lambda db: jobs.unsubscribe(db, app, actor, kind))
    zone = await jobs.zone_for(call, when)
    return Reply.written(lambda db: service.subscribe(db, app, actor, kind, call.lane, when, zone))
