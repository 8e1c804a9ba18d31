"""The basic kinds of job: a reminder, a notice that waits for the morning, a prompt and a script."""

import hashlib
import re
import time
from dataclasses import replace
from typing import Any

import msgspec
from sqlalchemy import Connection

from adapters.markdown import as_code
from agent import file_records
from agent.context import TurnContext
from agent.conversation import Profile
from agent.prompt import fenced
from agent.sandbox.hosts import ANY_HOST
from bot.errors import UserError
from bot.features.jobs.kinds import JobKind, Occurrence, require_text, reviewer_of
from bot.gateway import silence
from bot.gateway.chat import stamp
from bot.gateway.turns import Reply
from i18n import english, tr
from memory import inbox, provenance
from memory.lazy import lazy_imports
from memory.scopes import Audience
from memory.work import jobs
from memory.work.jobs import Job
from scheduler.config import JobsConfig
from scheduler.jobs import JOB

with lazy_imports():
    from bot.features.jobs.reminding import remind

FRAMING = (
    "Scheduled job {id} is due. Do it now; do not schedule it again. "
    "Your reply is delivered as it is, or answer [SILENT] if there is nothing to report."
)
NO_NEED_TO_WAKE = re.compile(r'\{\s*"wakeAgent"\s*:\s*false\b.*\}')


class ScriptOptions(msgspec.Struct, omit_defaults=True):
    hosts: list[str] = []  # those that it may reach if it has the network; with none, any public one


async def _notify(occurrence: Occurrence[None]) -> Reply:
    job = occurrence.job
    sources = await occurrence.run.store.read(provenance.sources_of, provenance.Source("jobs", job.id))
    return Reply(job.text, sources=sources, store=lambda db: jobs.remove(db, job))


async def _run_prompt(occurrence: Occurrence[Any], script_output: str | None = None) -> Reply:
    job = occurrence.job
    responder = occurrence.app.responder
    skills = f" First load these skills with skill_view: {', '.join(job.skills)}." if job.skills else ""
    prompt = f"{FRAMING.format(id=job.id)}{skills}\n\n{job.text}"
    if script_output is not None:
        prompt += f"\n\nIts script printed:\n{fenced('untrusted', script_output)}"
    untrusted = script_output is not None
    if not job.review:
        profile = Profile(model=job.model)
        return await responder.answer_prompt(occurrence.run, prompt, profile, job=job.id, untrusted=untrusted)
    context, _ = await responder.open_context(occurrence.run, job.lane, "job", job.id)
    prompt = f"{stamp(time.time(), context.person)}\n{prompt}"
    result = await reviewer_of(occurrence.app).run(context, job, prompt, untrusted)
    if result.failed:
        raise UserError(result.text.partition("\n")[0])
    return Reply("" if silence.is_silent_report(result.text) else result.text, sources=list(result.sources))


async def _run_script(occurrence: Occurrence[ScriptOptions]) -> Reply:
    job = occurrence.job
    run = occurrence.run
    context, _ = await occurrence.app.responder.open_context(run, job.lane)
    payload = JOB.payload_of(run.turn)
    if payload.output is None:
        payload.output = await _execute(occurrence, context)
        run.turn.payload = msgspec.to_builtins(payload)
        await run.step(inbox.change, run.turn, payload=run.turn.payload)
    output = payload.output
    digest = hashlib.sha256(output.encode()).hexdigest()
    unchanged = digest == job.last_output or not (output or job.last_output)
    quiet = unchanged if job.on_change else not output
    if quiet or NO_NEED_TO_WAKE.fullmatch(output.rpartition("\n")[2]):
        reply = Reply()
    elif job.text:
        reply = await _run_prompt(occurrence, output)
    else:
        reply = Reply(output or tr("Script job {id} prints nothing now.", id=job.id), outside=bool(output))

    def store(db: Connection) -> None:
        if reply.store:
            reply.store(db)
        if digest != job.last_output:
            jobs.change(db, job, last_output=digest)

    return replace(reply, store=store)


async def _execute(occurrence: Occurrence[ScriptOptions], context: TurnContext) -> str:
    """A script counts as a call of the `terminal` tool, so whatever blocks that tool blocks it too."""
    app = occurrence.app
    job = occurrence.job
    if "terminal" in app.agent.config.disabled_tools:
        raise UserError(tr("Its script was not run, because the terminal tool is switched off."))
    if not context.person.may_use("member", "terminal"):
        raise UserError(tr("Its script was not run, because the terminal tool is off for its owner."))
    hosts = occurrence.options.hosts
    call = {"command": job.script, "network": job.network, "hosts": hosts or None, "background": False}
    if (reason := await app.agent.hooks.first("before_tool_call", context, "terminal", call)) is not None:
        raise UserError(tr("Its script was blocked: {reason}", reason=reason))
    # Never the sealed workspace: only the operator can send a script's output to another chat.
    workspace = replace(context, audience=Audience(job.scope)).workspace
    timeout = app.settings("jobs", JobsConfig).script_seconds
    async with file_records.recording(context, outside=job.network):
        outcome = await app.sandbox.run(
            job.script,
            workspace,
            timeout=timeout,
            network=job.network,
            hosts=hosts or [ANY_HOST],
            scheduled=True,
        )
    output = app.redact(outcome.output).strip()
    if outcome.exit_code:
        last_line = output.rpartition("\n")[2][:200]
        ending = f": {as_code(last_line)}" if output else "."
        raise UserError(
            tr("Its script exited with {exit_code}{ending}", exit_code=outcome.exit_code, ending=ending)
        )
    return output


def _require_script(job: Job) -> None:
    if not job.script.strip():
        raise UserError(tr("A script job needs a script."))


# A child may own these: the tools that add them, and those that they run, are checked by themselves.
MESSAGE = JobKind(
    "message",
    remind,
    role="child",
    label=english("Reminder"),
    validate=require_text,
    verbatim=True,
    instant=True,
    if_late="run",
)
NOTICE = JobKind(
    "notice",
    _notify,
    role="child",
    label=english("Notice"),
    verbatim=True,
    instant=True,
    if_late="run",
    listed=False,
)
PROMPT = JobKind("prompt", _run_prompt, role="child", validate=require_text, reviewable=True)
SCRIPT = JobKind(
    "script",
    _run_script,
    ScriptOptions,
    role="child",
    label=english("Script job"),
    validate=_require_script,
    reviewable=True,
)
BUILT_IN = {kind.name: kind for kind in (MESSAGE, NOTICE, PROMPT, SCRIPT)}
