"""What a job may do that would otherwise need approval. Nobody is asked while it runs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.sandbox import hosts
from bot.access import Principal
from bot.app import App
from bot.features.jobs import service
from bot.gateway.turns import Reply, Run
from i18n import tr
from memory.errors import Refusal
from memory.work import jobs
from memory.work.jobs import Job

COMMANDS = "terminal"
MOST = 20


def read(app: App, given: Iterable[str], prompt: str = "") -> list[str]:
    """Hosts and tools, with the hosts of the prompt's addresses."""
    words = [word for entry in given for word in entry.replace(",", " ").split()]
    sites = [word for word in words if "." in word]
    tools = [word for word in words if word not in sites]
    for name in words:
        if set(name) & set("*[") or not (name in sites or app.agent.toolbox.knows(name)):
            raise Refusal(
                tr(
                    "“{name}” is neither a host, such as example.com, nor the name of a tool.",
                    name=name[:100],
                )
            )
    asking = [name for name in tools if name == COMMANDS or name not in app.agent.toolbox.names]
    found = list(dict.fromkeys([*hosts.wanted("", sites), *hosts.wanted(prompt), *asking]))
    if len(found) > MOST:
        raise Refusal(tr("A job can be allowed at most {most} hosts and tools.", most=MOST))
    return found


def in_words(needs: Sequence[str]) -> str:
    """As plain text."""
    tools = {COMMANDS: tr("commands with the network")}
    named = (
        tools.get(need) or (need if "." in need else need.removeprefix("mcp_").replace("_", " "))
        for need in needs
    )
    return ", ".join(named)


def allow(db: Connection, actor: Principal, job_id: int, needs: Sequence[str]) -> str:
    """Add to what it may use; with none, withdraw all. Returns plain text."""
    job = service.changeable(db, actor, "change", job_id)
    if needs and job.author not in actor.person.scopes:
        raise Refusal(tr("{label} has its maker's rights, so only they can allow it more.", label=job.label))
    allowed = list(dict.fromkeys([*job.needs, *needs])) if needs else []
    if len(allowed) > MOST:
        raise Refusal(tr("A job can be allowed at most {most} hosts and tools.", most=MOST))
    jobs.change(db, job, needs=allowed)
    service.record(db, actor, "change", job)
    return allowed_line(job)


def allowed_line(job: Job) -> str:
    if not job.needs:
        return tr("{label} may use nothing that needs approval.", label=job.label)
    return tr("{label} may use {needs} without asking.", label=job.label, needs=in_words(job.needs))


async def with_what_it_lacked(run: Run, job: Job, reply: Reply) -> tuple[Reply, str]:
    """The reply, and a note for the run's history. Only the job's own chat is told, with a result."""
    now = await run.store.read(jobs.get, job.id)
    if not (now and now.lacks):
        return reply, ""
    command = f"/jobs allow {job.id} {' '.join(now.lacks)}"
    note = tr(
        "I was not allowed to use {needs}. To allow that: {command}",
        needs=in_words(now.lacks),
        command=command,
    )

    def store(db: Connection) -> None:
        if reply.store:
            reply.store(db)
        jobs.change(db, now, lacks=[])

    is_told = reply.text and job.origin == job.address
    text = f"{reply.text}\n\n{escape_markdown(note)}" if is_told else reply.text
    return replace(reply, text=text, store=store), note
