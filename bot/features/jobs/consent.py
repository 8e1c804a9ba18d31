"""The one question that a prompt or script job may need, which is asked when it is saved."""

from adapters.markdown import escape_markdown
from agent import approvals
from agent.context import TurnContext
from agent.sandbox import hosts
from agent.tools.base import Approval, Arguments
from bot.app import App
from bot.features.jobs import needs
from bot.names import Recipient
from i18n import english, tr
from memory.people import Role
from scheduler.schedules import Schedule

UNCONTAINED = english("May I run this script {when}, outside a sandbox and with nobody watching?")
NETWORKED = english("May I run this script {when}, and let it connect to {hosts}?")
SENT_AND_USING = english(
    "May I do this {when}, use {needs} for it, and send {name} the result before you have seen it?"
)
SENT = english("May I do this {when}, and send {name} the result before you have seen it?")
USING = english("May I do this {when}, and use {needs} for it without asking again?")
SUSPECT = english("May I do this {when}, although text that I read from outside may have suggested it?")


async def get(
    app: App, context: TurnContext, tool: str, job: Arguments, schedule: Schedule, reader: Recipient | None
) -> None:
    """`job` has the fields of `Job` that say what it does."""
    sandbox = app.sandbox
    script, using = job.get("script"), job.get("needs", [])
    approver: Role = "member"
    if script and not sandbox.contained:
        question, approver = UNCONTAINED, "admin"
    elif script and job["network"]:
        question, approver = NETWORKED, sandbox.network_approver
    elif reader:
        question = SENT_AND_USING if using else SENT
    elif using or context.tainted:
        question = USING if using else SUSPECT
    else:
        return
    reached = job.get("options", {}).get("hosts", ()) if sandbox.proxied else ()
    question = question.format(
        when=escape_markdown(schedule.in_words()),
        hosts=hosts.in_words(reached),
        needs=escape_markdown(needs.in_words(using)),
        name=escape_markdown(reader.name if reader else ""),
    )
    parts = [
        script,
        job["text"] and (tr("Then, with its output: {job}", job=job["text"]) if script else job["text"]),
    ]
    parts += [job.get("skills") and tr("With the skills: {job}", job=", ".join(job["skills"]))]
    parts += [job.get("model") and tr("With the model: {job}", job=job["model"])]
    action = "\n\n".join(filter(None, parts))
    grant = english(
        "one job ({digest})", digest=approvals.digest(job, str(schedule), reader and reader.address)
    )
    approval = Approval(action, question, grant, approver, in_person=bool(reader or using))
    await approvals.require(app.agent.config.approvals, context, tool, approval)
    context.person = await context.chat.sender()
