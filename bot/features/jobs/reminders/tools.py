"""The everyday tools for reminders. A small model picks the action, and the sender's own words the rest."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from agent.tools.base import Arguments, Result, Shorthand, Tool, ToolError
from bot.access import Principal
from bot.app import App
from bot.features.jobs import service
from bot.features.jobs.dialogue import Dialogue
from bot.features.jobs.kinds import JobKinds
from bot.gateway.chat import actor_of
from memory import inbox, provenance
from memory.lazy import lazy_imports
from memory.work.jobs import Job
from scheduler.zones import ScheduleError

with lazy_imports():
    from bot.features.jobs import saving
    from bot.features.jobs.reminders import choosing, naming, recipients, vocabulary
    from bot.features.jobs.reminders import service as reminders
    from bot.features.jobs.reminders.vocabulary import is_among, is_from, meaningful, words
    from scheduler import phrases, schedules

FRESH = 12 * 3600  # for so long after a repeating reminder, one new time snoozes it and keeps its schedule


def reminder_tools(app: App) -> list[Tool]:
    async def set_reminder(
        context: TurnContext, text: str, when: str, to: str = "", until_done: bool = False
    ) -> Result:
        """Set a new reminder, once or repeating. when: the user's words for it. to: only if for someone else.
        until_done: nag until confirmed."""
        if saved := await saving.saved_before(context):
            return saved
        dialogue = Dialogue.of(context)
        readers, note = await recipients.meant(context, dialogue, to, text, when)
        found, nag = await saving.time_meant(context, dialogue, when), 0
        if until_done and (
            not context.small_model or vocabulary.UNTIL.occur_in(words(saving.own_words(context)))
        ):
            found, nag = reminders.until_confirmed(found)
        if others := [reader for reader in readers if reader.address != context.turn.address]:
            await saving.get_consent(app, context, others, text, found.schedule, nag)
        addresses = [reader.address for reader in readers] or [context.turn.address]
        saved = await saving.save(app, context, service.MESSAGE, found, addresses, text=text, nag=nag)
        return replace(saved, text=f"{saved.text}\n{escape_markdown(note)}".strip())

    async def change_reminder(context: TurnContext, reminder: str, when: str = "", text: str = "") -> Result:
        """Move, snooze or reword an existing reminder."""
        if saved := await saving.saved_before(context):
            return saved
        dialogue = Dialogue.of(context)
        said = saving.own_words(context)
        says_later = vocabulary.LATER.occur_in(words(said))
        job = await choosing.meant(context, dialogue, reminder, apart=f"{when} {text}")
        if isinstance(job, Result):
            return job
        if context.small_model:
            text = text if _is_new_text(job, text, said) else ""
            # Beside a new text, a time in the request may be part of that text.
            when = said if not text else when if set(words(when)) <= set(words(said)) else ""
        is_received = job.scope not in context.audience.own
        if is_received and (text or not job.sent):
            raise ToolError("Only whoever set that reminder can change it. cancel_reminder declines it.")
        if text and not when:
            return await saving.change(app, context, job, None, text)
        if job.sent and not text and (says_later or not when) and not phrases.has_time(when):
            return await _done(context, partial(reminders.snooze, job_id=job.id))

        old = schedules.stored(job.schedule, job.zone)
        is_fresh = job.sent and job.sent > time.time() - FRESH and not isinstance(old, schedules.Once)
        read = phrases.find if is_received or (is_fresh and says_later) else partial(phrases.moved, old)
        new = (await dialogue.when(partial(read, when), read)).schedule
        if is_received or (is_fresh and not text and isinstance(new, schedules.Once)):
            return await _done(context, partial(reminders.snooze, job_id=job.id, until=new))
        return await saving.change(app, context, job, new, text)

    async def cancel_reminder(context: TurnContext, reminder: str) -> Result:
        """Delete a reminder, named by its words or number."""
        job = await choosing.meant(context, Dialogue.of(context), reminder)
        if isinstance(job, Result):
            return job
        if job.scope not in context.audience.own:
            return await _done(context, partial(reminders.decline, job_id=job.id))

        def delete(db: Connection, actor: Principal) -> str:
            outcome = service.act(db, actor, app.get(JobKinds), "delete", job.id, within=context.turn.id)
            # No provenance can lead to a deleted row, so only the sender's own words are repeated.
            is_own = job.title and (job.scope, job.author) == (context.turn.scope, context.turn.author)
            return outcome.replace(job.label, f"{job.label} ({job.title})", 1) if is_own else outcome

        return await _done(context, delete)

    async def finish_reminder(context: TurnContext, reminder: str) -> Result:
        """Mark a reminder as done."""
        if context.scheduled:
            raise ToolError("Only a person can confirm a reminder.")
        job = await choosing.meant(context, Dialogue.of(context), reminder, answering=True)
        if isinstance(job, Result):
            return job
        return await _done(context, partial(reminders.confirm, job_id=job.id))

    async def list_reminders(context: TurnContext) -> Result:
        """Show the reminders that are set."""
        return await saving.listing(context)

    async def repeat_until_done(context: TurnContext, reminder: str, every: str = "") -> Result:
        """Have an existing reminder nag until it is confirmed. every: an interval, or "off"."""
        if context.scheduled:
            raise ToolError(saving.NOT_FROM_A_JOB)
        job = await choosing.meant(context, Dialogue.of(context), reminder)
        if isinstance(job, Result):
            return job
        seconds = reminders.nag_interval(every, context.person.locale)
        actor = await actor_of(context)
        text = await context.step(
            lambda db: service.confirmation(db, reminders.set_nag(db, actor, job.id, seconds))
        )
        return Result(text, provenance.rows("jobs", [job]), confirms=True)

    def as_cronjob(action: str) -> Shorthand:
        def translated(given: Arguments) -> Arguments:
            said = {name: given.get(name, "") for name in ("when", "to")} | {"message": given.get("text", "")}
            return saving.cronjob_call(action, id=naming.number_in(given.get("reminder", "")) or 0, **said)

        return Shorthand("cronjob", translated)

    options: Arguments = {"role": "child", "everyday": True, "delegable": False, "resumable": True}
    return [
        Tool(set_reminder, "write", short_for=as_cronjob("add"), **options),
        Tool(change_reminder, "write", short_for=as_cronjob("add"), **options),
        Tool(cancel_reminder, "write", short_for=as_cronjob("delete"), **options),
        Tool(finish_reminder, "write", short_for=as_cronjob("pause"), **options),
        Tool(list_reminders, "read", short_for=as_cronjob("list"), **options),
        Tool(repeat_until_done, "write", "child", short_for=as_cronjob("add"), delegable=False, rare=True),
    ]


async def _done(context: TurnContext, operation: Callable[[Connection, Principal], str]) -> Result:
    """At most once: made again after a restart, a call could take "it" for another reminder."""
    turn, actor = context.turn, await actor_of(context)
    if context.call in (turn.begun or ()):
        raise ToolError("This call was carried out before a restart. Do not repeat it.")
    begun = [*(turn.begun or ()), context.call]

    def store(db: Connection) -> str:
        inbox.change(db, turn, begun=begun)
        return operation(db, actor)

    outcome = await context.step(store)
    turn.begun = begun
    return Result(escape_markdown(outcome), confirms=True)


def _is_new_text(job: Job, text: str, said: str) -> bool:
    """A small model fills `text` with the old one, the new time or the whole request."""
    if words(text) == words(said):
        return False
    with suppress(ScheduleError):
        text = phrases.find(text, "UTC", time.time()).rest
    return is_from(text, said) and any(not is_among(word, words(job.text)) for word in meaningful(text))
