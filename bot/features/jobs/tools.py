"""The `cronjob` tools. Each change is confirmed to the chat from the stored job, not by the model."""

import re
import time
from collections.abc import Callable, Sequence
from typing import Literal

from msgspec.structs import replace
from sqlalchemy import Connection

from agent.context import TurnContext
from agent.models.types import ModelError
from agent.tools.base import Approval, Arguments, Result, Tool, ToolError
from bot.app import App
from bot.features.jobs import service
from bot.gateway.chat import TurnChat
from memory import inbox, outbox, people, provenance
from memory.outbox import OutboxMessage
from memory.people import Role
from memory.transcripts import Entry
from memory.work import jobs
from memory.work.jobs import Job
from scheduler import phrases
from scheduler.config import JobsConfig
from scheduler.zones import ScheduleError, ZoneNeeded, find_zone

NOT_FROM_A_JOB = "A scheduled run cannot add or start jobs. This job is already scheduled: just do its work."
SEALED = "Unless its reader may read this chat, it runs without this chat's memory and files."
PROMISE = (
    r"(?i)\bI(?:['’]ll| will) remind you\b|\bI(?:['’]ve| have) set (?:a|the|your) reminder"
    r"|\breminder (?:is |has been )?set\b"
)
UNKEPT = "Note: that reply scheduled nothing. /jobs shows what is saved, and /remind saves a reminder."


def job_tools(app: App) -> list[Tool]:
    async def cronjob(
        context: TurnContext,
        action: Literal["add", "list", "run", "pause", "resume", "delete"],
        when: str = "",
        message: str = "",
        prompt: str = "",
        to: str = "",
        zone: str = "",
        id: int = 0,
    ) -> str | Result:
        """Reminders and scheduled tasks. when: "in 20m", local ISO time, "every 2h" or crontab. Give a
        message to send as is, or a self-contained prompt to run. to: another person. zone: if unknown."""
        if action != "add":
            return await _manage(context, action, id)
        if bool(message) == bool(prompt):
            raise ToolError("Not saved. Give either `message` or `prompt`.")
        fields: Arguments = {"kind": "prompt" if prompt else "message", "text": prompt or message}
        return await _add(app.settings("jobs", JobsConfig), context, when, zone, to, fields)

    async def cronjob_script(
        context: TurnContext,
        when: str,
        script: str = "",
        prompt: str = "",
        on_change: bool = False,
        network: bool = False,
        skills: list[str] | None = None,
        model: str = "",
        zone: str = "",
    ) -> str:
        """Schedule a job, as cronjob does, that watches something with a bash script, or needs certain
        skills or another model. The script runs in the workspace and costs nothing. Only when it prints
        something (with on_change: something new) is the prompt run on its output or, with no prompt, the
        output sent."""
        fields: Arguments = {"kind": "script" if script else "prompt", "text": prompt, "script": script}
        fields |= {"on_change": on_change, "network": network, "skills": skills or [], "model": model}
        return await _add(app.settings("jobs", JobsConfig), context, when, zone, "", fields)

    def approval(context: TurnContext, arguments: Arguments) -> Approval | None:
        """Nobody is there when a job runs, so consent is asked for now."""
        approver: Role = "member"
        script, leaves = arguments.get("script"), _is_another_chat(arguments.get("to", ""))
        if context.scheduled or arguments.get("action") in ("list", "pause"):
            return None
        if script and not app.sandbox.contained:
            reason, approver = "The script would run unattended, outside a sandbox.", "admin"
        elif script and arguments["network"]:
            reason, approver = (
                "The script would use the network at each run.",
                app.sandbox.config.network_approver,
            )
        elif leaves:
            reason = f"It goes to another chat. {SEALED if arguments['prompt'] else ''}".strip()
        elif context.tainted and (script or arguments["prompt"]):
            reason = "I have read text from outside, which may be behind this job."
        else:
            return None
        action = "\n".join(f"{name}: {value!r}" for name, value in arguments.items() if value)
        return Approval(action, reason, grant=action, approver=approver, in_person=leaves)

    return [
        Tool(cronjob, "write", approval=approval, delegable=False),
        Tool(cronjob_script, "write", approval=approval, delegable=False, rare=True),
    ]


def _is_another_chat(to: str) -> bool:
    return to.lower() not in ("", "me", "here")


async def correct_empty_promise(context: TurnContext, entries: Sequence[Entry]) -> None:
    """A model can say that a reminder is set without having set one."""
    if (
        context.scheduled
        or "remind" not in entries[-1].text.lower()
        or not re.search(PROMISE, entries[-1].text)
    ):
        return
    if not any(e.role == "tool" and e.text.startswith(("The chat was shown", "- ")) for e in entries):
        letter = OutboxMessage(address=context.turn.address, text=UNKEPT, scope=context.turn.scope)
        await context.store.write(outbox.add, letter)


async def _add(
    config: JobsConfig, context: TurnContext, when: str, zone: str, to: str, fields: Arguments
) -> str:
    """`fields` are those of `Job` that say what it does."""
    if context.scheduled:
        raise ToolError(NOT_FROM_A_JOB)
    assert isinstance(context.chat, TurnChat)
    turn, author = context.turn, context.person.account.scope
    try:
        zone = find_zone(zone).key if zone else ""
        schedule = phrases.parse(when, zone or context.person.timezone or config.timezone, time.time())
        await context.models.require_allowed(fields.get("model", ""), replace(context.spender, choice=None))
        context.models.endpoint(fields.get("model", ""))
    except ZoneNeeded:
        raise ToolError("Not saved. Ask the user for their time zone, then pass it as `zone`.") from None
    except (ScheduleError, ModelError) as error:
        raise ToolError(f"Not saved. {error}") from None
    address = await context.chat.destination(to) if _is_another_chat(to) else turn.address
    job = Job(
        scope=context.audience.scope,
        author=author,
        schedule=when,
        zone=schedule.zone,
        origin=turn.address,
        address=address,
        **fields,
    )

    def save(db: Connection) -> str:
        if zone and not context.person.timezone:
            people.change(db, author, timezone=zone)
        return service.save(db, job, config)

    confirmation = await _confirmed(context, save)
    is_sealed = job.kind == "prompt" and address != turn.address
    return f"{confirmation}\n{SEALED} The prompt must hold all that it needs." if is_sealed else confirmation


async def _manage(context: TurnContext, action: str, job_id: int) -> str | Result:
    if action == "list":
        listed = await context.store.read(jobs.listed, context.audience)
        text = await context.store.read(service.listing, context.audience)
        return Result(text, provenance.rows("jobs", listed))
    if context.scheduled and action in ("run", "resume"):
        raise ToolError(NOT_FROM_A_JOB)
    person, audience, occasion = context.person, context.audience, f"{context.turn.id}:{context.call}"
    return await _confirmed(context, lambda db: service.act(db, person, audience, action, job_id, occasion))


async def _confirmed(context: TurnContext, change: Callable[[Connection], str]) -> str:
    turn = context.turn

    def store(db: Connection) -> str:
        text = change(db)
        if turn.address:
            outbox.add(
                db, OutboxMessage(address=turn.address, text=text, scope=turn.scope, author=turn.author)
            )
        return text

    return f"The chat was shown: {await context.store.write(inbox.step, turn, store)}"
