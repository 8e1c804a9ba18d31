"""Settles which reminder a call means. A small model makes up numbers, so the sender's words decide."""

from contextlib import suppress

from agent.context import TurnContext
from agent.tools.base import Result, ToolError
from bot.features.jobs import service
from bot.features.jobs.dialogue import Dialogue
from bot.features.jobs.reminders import naming
from bot.features.jobs.reminders.vocabulary import IT, is_from, meaningful, words
from bot.features.jobs.saving import own_words
from bot.gateway.chat import actor_of
from i18n import tr
from memory import provenance
from memory.work.jobs import Job
from scheduler import phrases
from scheduler.zones import ScheduleError

MOST_CANDIDATES = 20


async def meant(
    context: TurnContext, dialogue: Dialogue, name: str, *, apart: str = "", answering: bool = False
) -> Job | Result:
    """The reminder, or a result with the candidates.

    `apart` has the words of the request that say something else, such as the new time.
    `answering` a reminder, the sender rather means one that has been sent.
    """
    actor = await actor_of(context)
    every = await context.store.read(service.latest_first, actor)
    if not every:
        raise ToolError("There is no reminder here. set_reminder sets one.")
    coming = [job for job in every if job.next_run or job.again or job.state == "paused"]
    unanswered = [job for job in every if job.sent and not job.confirmed] if answering else []
    reminders = [job for job in every if job.kind == service.MESSAGE.name]
    last = (_quoted(context, reminders) or unanswered or reminders or every)[:1]

    def named(words: str) -> list[Job]:
        fitting = naming.named(words, every)
        return next(
            filter(None, ([job for job in some if job in fitting] for some in (unanswered, coming))), fitting
        )

    if not context.small_model:
        found = last if naming.names_none(name) else named(name)
    else:
        said = _without_time(context, dialogue, apart, name)
        numbers = [word for word in said if word.isdecimal()]
        rest = " ".join(word for word in said if word not in numbers)
        number = str(naming.number_in(name))
        if numbers and not (meaningful(rest) or IT.occur_in(said)):
            found = named(number if number in numbers else "" if apart.strip() else " ".join(numbers))
        else:
            is_it = naming.points_back(rest) or (answering and _has_just_come(context, last[0]))
            is_copied = meaningful(name) and is_from(name, rest)
            found = named(rest) or (named(name) if is_copied else last if is_it else [])
    if len(found) == 1:
        return found[0]

    candidates = (found or naming.resembling(name, coming) or unanswered or coming or every)[:MOST_CANDIDATES]
    lines = await context.store.read(service.lines, actor, candidates)
    if not context.small_model:  # it may know which is meant
        advice = f"Nothing was changed: {name!r} does not name one reminder. Give one of these numbers:"
        return Result(f"{advice}\n{lines}", provenance.rows("jobs", candidates), failed=True)
    answer = await dialogue.answer_to("which", f"{tr('Which reminder do you mean?')}\n{lines}")
    if len(found := naming.named(answer, candidates)) != 1:
        raise ToolError(f"Nothing was changed. Asked which reminder, the user answered: {answer}")
    return found[0]


def _quoted(context: TurnContext, reminders: list[Job]) -> list[Job]:
    quote = context.request.detail.context.partition("<quote>")[2] if context.request else ""
    return [job for job in reminders if f"⏰ {job.text[:200]}" in quote]


def _has_just_come(context: TurnContext, job: Job) -> bool:
    earlier = [entry for entry in context.history if entry.turn != context.turn.id]
    return bool(earlier) and f"⏰ {job.text}" in earlier[-1].text


def _without_time(context: TurnContext, dialogue: Dialogue, apart: str, name: str) -> list[str]:
    said = own_words(context) or name
    with suppress(ScheduleError):
        said = phrases.find(said, dialogue.zone or "UTC", context.turn.received, context.person.locale).rest
    other = set(words(apart)) - set(words(name))
    return [word for word in words(said) if word not in other]
