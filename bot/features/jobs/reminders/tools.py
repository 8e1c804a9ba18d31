"""The everyday tools for reminders. A small model picks the action, and the sender's own words the rest."""

from contextlib import suppress

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.context import TurnContext
from agent.tools.base import Arguments, Result, Shorthand, Tool, ToolError
from bot.app import App
from bot.features.jobs import saving, service
from bot.features.jobs.built_in import MESSAGE
from bot.features.jobs.kinds import JobKinds
from bot.features.jobs.reminders import naming, recipients
from bot.features.jobs.reminders.times import Dialogue
from bot.features.jobs.reminders.vocabulary import is_among, meaningful, words
from bot.gateway.chat import actor_of
from memory import provenance
from memory.work.jobs import Job
from scheduler import phrases, schedules
from scheduler.phrases import Found
from scheduler.zones import ScheduleError

MOST_CANDIDATES = 20


def reminder_tools(app: App) -> list[Tool]:
    async def set_reminder(context: TurnContext, text: str, when: str, to: str = "") -> Result:
        """Set a new reminder, once or repeating; `to` only if it is for someone else."""
        if saved := await saving.saved_before(context):
            return saved
        dialogue = saving.dialogue(app, context)
        address = await recipients.address_for(context, dialogue, to, text)
        found = await saving.time_meant(context, dialogue, when)
        return await saving.save(app, context, MESSAGE, found, address, text=text)

    async def change_reminder(context: TurnContext, reminder: str, when: str = "", text: str = "") -> Result:
        """Move, snooze or reword an existing reminder."""
        if saved := await saving.saved_before(context):
            return saved
        dialogue = saving.dialogue(app, context)
        job = await _meant(context, dialogue, reminder, apart=f"{when} {text}")
        if context.small_model and not _is_new_text(context, job, text):
            text = ""
        found = await _moved(context, dialogue, job, when, required=not text)
        return await saving.change(app, context, job, found and found.schedule, text)

    async def cancel_reminder(context: TurnContext, reminder: str) -> Result:
        """Delete a reminder, named by its words or number."""
        job = await _meant(context, saving.dialogue(app, context), reminder)
        actor = await actor_of(context)
        await context.step(service.act, actor, app.get(JobKinds), "delete", job.id)
        return Result(escape_markdown(f"{job.label} is deleted: {job.title}"), confirms=True)

    async def list_reminders(context: TurnContext) -> Result:
        """Show the reminders that are set."""
        text, listed = await context.store.read(service.listing, await actor_of(context))
        return Result(text, provenance.rows("jobs", listed), confirms=context.small_model)

    def as_cronjob(action: str) -> Shorthand:
        def translated(given: Arguments) -> Arguments:
            said = {
                "when": given.get("when", ""),
                "message": given.get("text", ""),
                "to": given.get("to", ""),
            }
            return saving.cronjob_call(action, id=naming.number_in(given.get("reminder", "")) or 0, **said)

        return Shorthand("cronjob", translated)

    options: Arguments = {"everyday": True, "delegable": False, "resumable": True}
    return [
        Tool(set_reminder, "write", short_for=as_cronjob("add"), **options),
        Tool(change_reminder, "write", short_for=as_cronjob("add"), **options),
        Tool(cancel_reminder, "write", short_for=as_cronjob("delete"), **options),
        Tool(list_reminders, "read", short_for=as_cronjob("list"), **options),
    ]


async def _meant(context: TurnContext, dialogue: Dialogue, name: str, apart: str = "") -> Job:
    """`apart` has the words of the request that say something else, such as the new time."""
    actor = await actor_of(context)

    def look_up(db: Connection) -> tuple[list[Job], list[Job]]:
        every = service.latest_first(db, actor)
        return every, [job for job in every if job.state != "done"]

    every, coming = await context.store.read(look_up)
    if not every:
        raise ToolError("There is no reminder here. set_reminder sets one.")
    last = [job for job in every if job.origin == context.turn.address][:1] or every[:1]

    def named(words: str) -> list[Job]:
        return naming.named(words, coming) or naming.named(words, every)

    if not context.small_model:
        found = last if naming.names_none(name) else named(name)
    else:  # it makes up numbers, and copies names from earlier turns
        said = _without_time(context, dialogue, apart, name)
        is_made_up = naming.number_in(name) is not None and str(naming.number_in(name)) not in words(said)
        found = named(said) or (last if naming.points_back(said) else [])
        if not found and not is_made_up and _is_from(name, said):
            found = named(name)
    if len(found) == 1:
        return found[0]
    candidates = found or naming.resembling(name, coming) or coming or every
    return await _chosen(context, dialogue, name, candidates)


async def _chosen(context: TurnContext, dialogue: Dialogue, name: str, candidates: list[Job]) -> Job:
    """A capable model may know which is meant. In place of a small one, the person is asked."""
    lines = await context.store.read(service.lines, await actor_of(context), candidates[:MOST_CANDIDATES])
    if not context.small_model:
        raise ToolError(f"Nothing was changed: {name!r} names no one reminder. Give the number of:\n{lines}")
    answer = await dialogue.answer_to(f"Which reminder do you mean?\n{lines}")
    found = naming.named(answer, candidates)
    if len(found) != 1:
        raise ToolError(f"Nothing was changed. Asked which reminder, the user answered: {answer}")
    return found[0]


def _without_time(context: TurnContext, dialogue: Dialogue, apart: str, name: str) -> str:
    said = saving.own_words(context) or name
    with suppress(ScheduleError):
        said = phrases.find(said, dialogue.zone or "UTC", context.turn.received).rest
    other = set(words(apart)) - set(words(name))
    return " ".join(word for word in words(said) if word not in other)


def _is_from(part: str, said: str) -> bool:
    return all(is_among(word, words(said)) for word in meaningful(part))


def _is_new_text(context: TurnContext, job: Job, text: str) -> bool:
    """A small model fills `text` with the old one, the new time or the whole request."""
    said = saving.own_words(context)
    known = words(job.text)
    with suppress(ScheduleError):
        text = phrases.find(text, "UTC", context.turn.received).rest
    is_request = words(text) == words(said)
    return not is_request and _is_from(text, said) and any(not is_among(w, known) for w in meaningful(text))


async def _moved(
    context: TurnContext, dialogue: Dialogue, job: Job, when: str, required: bool
) -> Found | None:
    old = schedules.stored(job.schedule, job.zone)
    if context.small_model:
        said = saving.own_words(context)
        # Beside a new text, a time in the request may be part of that text.
        when = said if required else when if set(words(when)) <= set(words(said)) else ""
    if not (when or required):
        return None
    return await dialogue.when(lambda zone, now: phrases.moved(old, when, zone, now), when)
