"""The kinds of job that wake the agent: a prompt, a script with something to say, a plain-language check."""

import hashlib
import re
import time
from dataclasses import replace

from sqlalchemy import Connection

from agent import file_records
from agent.context import TurnContext
from agent.conversation import Profile
from agent.prompt import fenced
from bot.app import App
from bot.errors import UserError
from bot.features.heartbeat import checklist
from bot.features.jobs.service import reviewer_of
from bot.gateway import silence
from bot.gateway.chat import stamp
from bot.gateway.turns import Reply, Run
from memory import inbox
from memory.scopes import Audience
from memory.work import checks, jobs
from memory.work.jobs import Job
from scheduler.config import JobsConfig

FRAMING = (
    "Scheduled job {id} is due. Do it now; do not schedule it again. "
    "Your reply is delivered as it is, or answer [SILENT] if there is nothing to report."
)
CHECKER = "You run unattended checks. Only look: change nothing, and send nothing."
CHECK_STEPS = 12
NO_NEED_TO_WAKE = re.compile(r'\{\s*"wakeAgent"\s*:\s*false\b.*\}')


async def run_prompt(app: App, run: Run, job: Job) -> Reply:
    return await _answer(app, run, job, _prompt(job))


async def run_script(app: App, run: Run, job: Job) -> Reply:
    turn = run.turn
    context, _ = await app.responder.open_context(run, turn.lane)
    if "output" not in turn.payload:  # kept with the turn, so that a restart does not run the script again
        turn.payload["output"] = await _output(app, run, job, context)
        await run.step(inbox.change, turn, payload=turn.payload)
    output: str = turn.payload["output"]
    digest = hashlib.sha256(output.encode()).hexdigest()
    unchanged = digest == job.last_output or not (output or job.last_output)
    quiet = unchanged if job.on_change else not output
    if quiet or NO_NEED_TO_WAKE.fullmatch(output.rpartition("\n")[2]):
        reply = Reply()
    elif job.text:
        reply = await _wake_agent(app, run, job, output)
    else:
        reply = Reply(output or f"Script job {job.id} prints nothing now.", outside=bool(output))

    def store(db: Connection) -> None:
        if reply.store:
            reply.store(db)
        if digest != job.last_output:
            jobs.change(db, job, last_output=digest)

    return replace(reply, store=store)


async def run_check(app: App, run: Run, job: Job) -> Reply:
    """It only notes how each item stands; the heartbeat decides whom to tell."""
    profile = Profile(persona=CHECKER, model=job.model, steps=CHECK_STEPS, recall=False, searchable=False)
    answer = await app.responder.answer_prompt(
        run, checklist.prompt(job), profile, purpose="heartbeat", job=job.id
    )

    def store(db: Connection) -> None:
        if (current := jobs.get(db, job.id)) and current.text == job.text and current.state == "active":
            checks.save(db, checklist.findings(job, answer.text), time.time(), job.id)

    return Reply(store=store)


def _prompt(job: Job) -> str:
    skills = f" First load these skills with skill_view: {', '.join(job.skills)}." if job.skills else ""
    return f"{FRAMING.format(id=job.id)}{skills}\n\n{job.text}"


async def _output(app: App, run: Run, job: Job, context: TurnContext) -> str:
    """A script is a `terminal` call: what forbids that forbids this."""
    if "terminal" in app.agent.config.disabled_tools:
        raise UserError("Its script was not run, because the terminal tool is switched off.")
    call = {"command": job.script, "network": job.network, "background": False}
    if (reason := await app.agent.hooks.first("before_tool_call", context, "terminal", call)) is not None:
        raise UserError(f"Its script was blocked: {reason}")
    # Only the operator can send a script's output elsewhere, and they chose what it reads.
    workspace = replace(context, audience=Audience(job.scope)).workspace
    timeout = app.settings("jobs", JobsConfig).script_seconds
    async with file_records.recording(context, outside=job.network):
        outcome = await app.sandbox.run(
            job.script, workspace, timeout=timeout, network=job.network, scheduled=True
        )
    output = app.redact(outcome.output).strip()
    if outcome.exit_code:
        last_line = output.rpartition("\n")[2][:200].replace("`", "'")
        raise UserError(
            f"Its script exited with {outcome.exit_code}" + (f": `{last_line}`" if output else ".")
        )
    return output


async def _wake_agent(app: App, run: Run, job: Job, output: str) -> Reply:
    text = f"{_prompt(job)}\n\nIts script printed:\n{fenced('untrusted', output)}"
    return await _answer(app, run, job, text, untrusted=True)


async def _answer(app: App, run: Run, job: Job, prompt: str, *, untrusted: bool = False) -> Reply:
    if not job.review:
        return await app.responder.answer_prompt(
            run, prompt, Profile(model=job.model), job=job.id, untrusted=untrusted
        )
    context, _ = await app.responder.open_context(run, job.lane, "job", job.id)
    text = f"{stamp(time.time(), context.person)}\n{prompt}"
    result = await reviewer_of(app).run(context, job, text, untrusted)
    if result.failed:
        raise UserError(result.text.partition("\n")[0])
    return Reply("" if silence.is_silent_report(result.text) else result.text, sources=list(result.sources))
