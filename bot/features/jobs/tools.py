"""The `cronjob` tools. Each change is confirmed to the chat from the stored job, not by the model."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from agent.models.types import ModelError
from agent.sandbox.hosts import wanted
from agent.tools.base import Arguments, Result, Shorthand, Tool, ToolError
from bot.app import App
from bot.features.jobs import service
from bot.features.jobs.built_in import MESSAGE, PROMPT, SCRIPT
from bot.features.jobs.dialogue import Dialogue
from bot.features.jobs.kinds import JobKind, JobKinds
from bot.gateway.chat import actor_of
from memory import outbox, people
from memory.lazy import lazy_imports
from memory.outbox import OutboxMessage
from scheduler.zones import ScheduleError, ZoneNeeded, find_zone

with lazy_imports():
    from bot.features.jobs import consent, saving
    from bot.features.jobs.needs import read as read_needs
    from scheduler import phrases

SHOWN = "The chat was shown:"
SEALED = "Unless its reader may read this chat, it runs without this chat's memory and files."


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
        needs: list[str] | None = None,
    ) -> str | Result:
        """Reminders and scheduled tasks. when: "in 20m", local ISO time, "every 2h" or crontab. Give a
        message to send as is, or a self-contained prompt to run. to: another person. zone: if unknown.
        needs: the hosts that a prompt will query, and its tools that need approval."""
        if action != "add":
            return await _manage(app, context, action, id)
        if bool(message) == bool(prompt):
            raise ToolError("Not saved. Give either `message` or `prompt`.")
        if message:
            return await _add(app, context, "cronjob", MESSAGE, when, zone, to, text=message)
        using = read_needs(app, needs or (), prompt)
        return await _add(app, context, "cronjob", PROMPT, when, zone, to, text=prompt, needs=using)

    async def cronjob_script(
        context: TurnContext,
        when: str,
        script: str = "",
        prompt: str = "",
        on_change: bool = False,
        network: bool = False,
        hosts: list[str] | None = None,
        skills: list[str] | None = None,
        model: str = "",
        zone: str = "",
    ) -> str:
        """Schedule a job, as cronjob does, that watches something with a bash script, or needs certain
        skills or another model. The script runs in the workspace and costs nothing. Only when it prints
        something (with on_change: something new) is the prompt run on its output or, with no prompt, the
        output sent. With network, list all the hosts that the script needs."""
        fields: Arguments = {"text": prompt, "script": script, "skills": skills or [], "model": model}
        fields |= {"on_change": on_change, "network": network}
        if script and network:
            fields["options"] = {"hosts": wanted(script, hosts or ())}
        if not script:
            fields["needs"] = read_needs(app, hosts or (), prompt)
        return await _add(
            app, context, "cronjob_script", SCRIPT if script else PROMPT, when, zone, "", **fields
        )

    async def schedule_task(
        context: TurnContext, when: str, prompt: str, needs: list[str] | None = None
    ) -> Result:
        """Run a self-contained prompt later or regularly. needs: hosts to query, tools that ask approval."""
        if saved := await saving.saved_before(context):
            return saved
        fields: Arguments = {"text": prompt, "needs": read_needs(app, needs or (), prompt)}
        found = await saving.time_meant(context, Dialogue.of(context), when)
        await consent.get(app, context, "schedule_task", fields, found.schedule, None)
        return await saving.save(app, context, PROMPT, found, [context.turn.address], **fields)

    as_cronjob = Shorthand("cronjob", lambda given: saving.cronjob_call("add", **given))
    options: Arguments = {"delegable": False, "resumable": True}
    return [
        Tool(schedule_task, "write", short_for=as_cronjob, **options),
        Tool(cronjob, "write", rare=True, **options),
        Tool(cronjob_script, "write", rare=True, **options),
    ]


def _is_another_chat(to: str) -> bool:
    return to.lower() not in ("", "me", "here")


async def _add(
    app: App, context: TurnContext, tool: str, kind: JobKind, when: str, zone: str, to: str, **fields: Any
) -> str:
    """`fields` are those of `Job` that say what it does."""
    if saved := await saving.saved_before(context):
        return f"{SHOWN} {saved.text}"
    try:
        zone = find_zone(zone).key if zone else ""
        schedule = phrases.parse(when, zone or context.person.timezone, time.time(), context.person.locale)
        await context.models.require_allowed(fields.get("model", ""), replace(context.spender, choice=None))
        context.models.endpoint(fields.get("model", ""))
    except ZoneNeeded:
        raise ToolError("Not saved. Ask the user for their time zone, then pass it as `zone`.") from None
    except (ScheduleError, ModelError) as error:
        raise ToolError(f"Not saved. {error}") from None
    origin = context.turn.address
    reader = await saving.recipient(context, to) if _is_another_chat(to) else None
    if reader and kind.verbatim:
        await saving.get_consent(app, context, [reader], fields["text"], schedule, 0)
        context.person = await context.chat.sender()
    elif not kind.verbatim:
        await consent.get(app, context, tool, fields, schedule, reader)
    address = reader.address if reader else origin
    fields["key"] = saving.key_of(context)
    fields |= {"schedule": when, "zone": schedule.zone, "address": address}
    actor = await actor_of(context)

    def save(db: Connection) -> str:
        if zone and not context.person.own_timezone:
            people.change(db, actor.id, timezone=zone)
        return service.add_in_chat(db, app, actor, kind, origin, **fields)

    confirmation = await _confirmed(context, save)
    is_sealed = address != origin and not kind.verbatim
    return f"{confirmation}\n{SEALED} The prompt must hold all that it needs." if is_sealed else confirmation


async def _manage(app: App, context: TurnContext, action: str, job_id: int) -> str | Result:
    if action == "list":
        return await saving.listing(context)
    if context.scheduled and action in ("run", "resume"):
        raise ToolError(saving.NOT_FROM_A_JOB)
    actor = await actor_of(context)
    act = partial(service.act, key=saving.key_of(context), within=context.turn.id)
    return await _confirmed(
        context, lambda db: escape_markdown(act(db, actor, app.get(JobKinds), action, job_id))
    )


async def _confirmed(context: TurnContext, change: Callable[[Connection], str]) -> str:
    turn = context.turn

    def store(db: Connection) -> str:
        text = change(db)
        if turn.address:
            message = OutboxMessage(address=turn.address, text=text, scope=turn.scope, author=turn.author)
            outbox.add(db, message)
        return text

    return f"{SHOWN} {await context.step(store)}"
