"""Saves, changes and lists jobs for a model's call. The chat's confirmation is made from what was stored."""

from collections.abc import Sequence
from itertools import count, takewhile
from typing import Any

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent import approvals, trust
from agent.context import TurnContext
from agent.tools.base import Approval, Arguments, Result, ToolError
from bot import names
from bot.app import App
from bot.features.jobs import service
from bot.features.jobs.dialogue import Dialogue
from bot.features.jobs.kinds import JobKind
from bot.gateway import egress
from bot.gateway.chat import actor_of, chat_of
from bot.names import Recipient
from i18n import english, tr
from memory import provenance
from memory.work import jobs
from memory.work.jobs import Job
from scheduler import phrases, schedules
from scheduler.phrases import Found, NotASchedule
from scheduler.schedules import Schedule

NOT_FROM_A_JOB = "A scheduled run cannot add or start jobs. This job is already scheduled: just do its work."
REMIND = english("May I remind {names} of this {when}?")
REMIND_UNTIL_CONFIRMED = english("May I remind {names} of this {when}, and repeat it until it is confirmed?")


def cronjob_call(action: str, **given: Any) -> Arguments:
    """As hooks are shown it."""
    return {"action": action, "when": "", "message": "", "prompt": "", "to": "", "zone": "", "id": 0} | given


def own_words(context: TurnContext) -> str:
    return trust.own_words(context.request.text) if context.request else ""


def key_of(context: TurnContext, number: int = 0) -> str:
    """Of the call's first job, or a later one."""
    return f"call:{context.turn.id}:{context.call}" + (f":{number}" if number else "")


async def saved_before(context: TurnContext) -> Result | None:
    """A call that may wait for an answer is made again after a restart."""
    if context.scheduled:
        raise ToolError(NOT_FROM_A_JOB)

    def look_up(db: Connection) -> Result | None:
        found = takewhile(bool, (jobs.with_key(db, key_of(context, number)) for number in count()))
        saved = [job for job in found if job]
        text = "\n".join(service.confirmation(db, job) for job in saved)
        return Result(text, provenance.rows("jobs", saved), confirms=True) if saved else None

    return await context.store.read(look_up)


async def time_meant(context: TurnContext, dialogue: Dialogue, when: str) -> Found:
    said = own_words(context)

    def read(zone: str, now: float, locale: str) -> Found:
        if context.small_model and not phrases.has_time(said):  # then its own is made up
            raise NotASchedule
        return phrases.complete(when, said, zone, now, locale, trusted=not context.small_model)

    return await dialogue.when(read)


async def recipient(context: TurnContext, to: str) -> Recipient | None:
    """`None` if that is this chat."""
    found, *others = await chat_of(context).recipients(to)
    if others:
        raise ToolError(
            f"Not saved. A job goes to one chat, and that means {names.listed([found, *others])}."
        )
    return None if found.address == context.turn.address else found


async def get_consent(
    app: App, context: TurnContext, readers: Sequence[Recipient], text: str, schedule: Schedule, nag: int
) -> None:
    """For a reminder that goes to other chats. Nobody is there when it is sent, so this is asked now."""
    if egress.was_typed(context, text, readers):
        return
    name = names.listed(readers)
    question = (REMIND_UNTIL_CONFIRMED if nag else REMIND).format(names=name, when=schedule.in_words())
    exactly = approvals.digest([reader.address for reader in readers], text, str(schedule), nag)
    grant = english("one reminder to {name} ({exactly})", name=name, exactly=exactly)
    approval = Approval(text, escape_markdown(question), grant, in_person=True)
    await approvals.require(app.agent.config.approvals, context, "set_reminder", approval)


async def save(
    app: App, context: TurnContext, kind: JobKind, found: Found, addresses: Sequence[str], **fields: Any
) -> Result:
    """One job for each address. `fields` are those of `Job` that say what it does."""
    context.person = await context.chat.sender()  # a question may have taken long
    actor = await actor_of(context)
    fields |= {"schedule": found.phrase, "zone": found.schedule.zone, "chat": context.turn.address}

    def store(db: Connection) -> str:
        return "\n".join(
            service.add_in_chat(db, app, actor, kind, address=to, key=key_of(context, number), **fields)
            for number, to in enumerate(addresses)
        )

    return Result(await context.step(store), confirms=True)


async def change(app: App, context: TurnContext, job: Job, schedule: Schedule | None, text: str) -> Result:
    if text and job.kind != service.MESSAGE.name:
        raise ToolError(f"{job.label} is no reminder, so only its time can be changed. Add a new one.")
    if text and job.is_for_others and (reader := await recipient(context, job.address)):
        when = schedule or schedules.stored(job.schedule, job.zone)
        await get_consent(app, context, [reader], text, when, job.nag)
    actor = await actor_of(context)

    def store(db: Connection) -> str:
        return service.confirmation(db, service.change(db, actor, job.id, schedule, text, key_of(context)))

    return Result(await context.step(store), provenance.rows("jobs", [job]), confirms=True)


async def listing(context: TurnContext) -> Result:
    """Others' words are outside text, which a small model's reply would have to repeat: it gets a button."""
    as_it_is = context.small_model
    text, listed = await context.store.read(service.listing, await actor_of(context), quoting=not as_it_is)
    has_received = any(job.scope not in context.audience.own for job in listed)
    return Result(
        text,
        provenance.rows("jobs", listed),
        untrusted=has_received and not as_it_is,
        confirms=as_it_is,
        buttons=[(tr("Show their words"), "/jobs")] if has_received else [],
    )
