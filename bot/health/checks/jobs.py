"""Whether scheduled work runs. One failing job is its owner's affair; several point to a common cause."""

from bot.health.checks.turns import STUCK_SECONDS
from bot.health.types import CheckResult, Subject
from memory.reports import health
from memory.work import jobs
from scheduler.zones import span_in_words


async def check(subject: Subject) -> list[CheckResult]:
    if not (store := subject.store):
        return []
    due = await store.read(jobs.earliest)
    failing = await store.read(health.failing_jobs, subject.now - 3600)
    fault = ""
    if subject.serving and due and due < subject.now - STUCK_SECONDS:
        fault = f"A job has been due for over {span_in_words(STUCK_SECONDS)} and has not started."
    elif len(failing) > 1:
        fault = f"{len(failing)} jobs failed in the last hour, such as {failing[0]} and {failing[1]}."
    return [CheckResult("jobs", "Scheduled work", fault, "`mynah jobs` shows each job's runs.")]
