"""Checks of the work that waits in the database."""

from sqlalchemy import Connection

from bot.access import Access
from bot.health.types import CheckResult, Subject
from i18n import english
from memory.reports import health
from memory.store import Store
from memory.work import jobs
from scheduler import SOURCE
from scheduler.zones import span_in_words

STUCK_SECONDS = 600
OUTAGE_SECONDS = 10  # a shorter outage is not reported
CRASHES = 3  # in a row
FIX_TURNS = "`mynah why` says what became of each message, and the log has the details."
LOSS_SECONDS = 86_400  # for which a lost message is shown
FIX_UNSENT = "Check the network and the platform's status. Mynah keeps trying."
FIX_LOST = "`mynah why` shows which. If someone has blocked the bot, only they can undo that."
FIX_ADMINS = "An admin should unblock the bot and write to it, or add another admin."


async def check_turns(subject: Subject, store: Store) -> list[CheckResult]:
    """Whether messages are being answered."""
    held_up, since = await store.read(health.held_up_turns)
    waiting = await store.read(health.waiting_turns, subject.now - STUCK_SECONDS)
    stuck = sum(count for source, count in waiting.items() if source in {*subject.config.channels, SOURCE})
    fault = ""
    if held_up and subject.now - since > OUTAGE_SECONDS:
        fault = english(
            "{held_up} waiting through an outage, for up to {span}.",
            held_up=held_up,
            span=span_in_words(subject.now - since),
        )
    elif stuck:
        fault = english("{stuck} waiting for over {span}.", stuck=stuck, span=span_in_words(STUCK_SECONDS))
    elif cause := await store.read(health.repeated_crash, CRASHES):
        fault = english("The last {crashes} messages failed ({cause}).", crashes=CRASHES, cause=cause)
    return [CheckResult("inbox", english("The inbox"), fault, FIX_TURNS)]


async def check_delivery(subject: Subject, store: Store) -> list[CheckResult]:
    """Whether what Mynah writes arrives."""
    results = []
    for name in subject.config.channels:
        held_up, since = await store.read(health.held_up_messages, name)
        fault = ""
        if held_up and subject.now - since > OUTAGE_SECONDS:
            fault = english(
                "{held_up} unsent through an outage, for up to {span}.",
                held_up=held_up,
                span=span_in_words(subject.now - since),
            )
            if cause := await store.read(health.outage, name):
                fault = english("{fault} The cause: {cause}.", fault=fault, cause=cause.rstrip("."))
        elif stuck := await store.read(health.waiting_messages, name, subject.now - STUCK_SECONDS):
            fault = english("{stuck} unsent for over {span}.", stuck=stuck, span=span_in_words(STUCK_SECONDS))
        results.append(
            CheckResult(f"outbox:{name}", english("Sending on {name}", name=name), fault, FIX_UNSENT, name)
        )
    count, latest = await store.read(health.lost_messages, subject.now - LOSS_SECONDS)
    fault = (
        english("{count} undeliverable in the last day. The latest was {latest}", count=count, latest=latest)
        if count
        else ""
    )
    return [*results, CheckResult("lost", english("Delivery"), fault, FIX_LOST, alerts=False)]


async def check_admins(subject: Subject, store: Store) -> list[CheckResult]:
    """Whether an alert would reach anybody."""
    fault = await store.read(_admins_fault, Access.of(subject.config))
    return [CheckResult("admins", english("Reaching an admin"), fault, FIX_ADMINS)]


def _admins_fault(db: Connection, access: Access) -> str:
    refusals = {address: health.refusal(db, address) for chats in access.admins(db) for address in chats}
    if not refusals or not all(refusals.values()):
        return ""
    address, reason = min(refusals.items())
    return english(
        "No admin gets alerts. The last message to {address} was undeliverable: {reason}",
        address=address,
        reason=reason,
    )


async def check_jobs(subject: Subject, store: Store) -> list[CheckResult]:
    """Whether scheduled work runs. One failing job is its owner's affair; several point to a common cause."""
    due = await store.read(jobs.earliest)
    failing = await store.read(health.failing_jobs, subject.now - 3600)
    fault = ""
    if subject.serving and due and due < subject.now - STUCK_SECONDS:
        fault = english(
            "A job has been due for over {span} and has not started.", span=span_in_words(STUCK_SECONDS)
        )
    elif len(failing) > 1:
        fault = english(
            "{count} jobs failed in the last hour, such as {failing} and {other_failing}.",
            count=len(failing),
            failing=failing[0],
            other_failing=failing[1],
        )
    return [CheckResult("jobs", english("Scheduled work"), fault, "`mynah jobs` shows each job's runs.")]
