"""Whether messages are being answered."""

from bot.health.types import CheckResult, Subject
from memory.reports import health
from scheduler import SOURCE
from scheduler.zones import span_in_words

STUCK_SECONDS = 600
OUTAGE_SECONDS = 10  # a shorter wait is a hiccup
CRASHES = 3  # in a row
FIX = "`mynah why` says what became of each message, and the log has the details."


async def check(subject: Subject) -> list[CheckResult]:
    if not (store := subject.store):
        return []
    held_up, since = await store.read(health.held_up_turns)
    waiting = await store.read(health.waiting_turns, subject.now - STUCK_SECONDS)
    stuck = sum(count for source, count in waiting.items() if source in {*subject.config.channels, SOURCE})
    fault = ""
    if held_up and subject.now - since > OUTAGE_SECONDS:
        fault = f"{held_up} waiting through an outage, for up to {span_in_words(subject.now - since)}."
    elif stuck:
        fault = f"{stuck} waiting for over {span_in_words(STUCK_SECONDS)}."
    elif cause := await store.read(health.repeated_crash, CRASHES):
        fault = f"The last {CRASHES} messages failed ({cause})."
    return [CheckResult("inbox", "The inbox", fault, FIX)]
