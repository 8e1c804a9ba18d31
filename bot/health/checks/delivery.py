"""Whether what Mynah writes arrives."""

from bot.health.checks.turns import OUTAGE_SECONDS, STUCK_SECONDS
from bot.health.types import CheckResult, Subject
from memory.reports import health
from scheduler.zones import span_in_words

LOSS_SECONDS = 86_400  # for which a lost message is shown
FIX_UNSENT = "Check the network and the platform's status. Mynah keeps trying."
FIX_LOST = "`mynah why` shows which. If someone has blocked the bot, only they can undo that."


async def check(subject: Subject) -> list[CheckResult]:
    if not (store := subject.store):
        return []
    results = []
    for name in subject.config.channels:
        held_up, since = await store.read(health.held_up_messages, name)
        fault = ""
        if held_up and subject.now - since > OUTAGE_SECONDS:
            fault = f"{held_up} unsent through an outage, for up to {span_in_words(subject.now - since)}."
        elif stuck := await store.read(health.waiting_messages, name, subject.now - STUCK_SECONDS):
            fault = f"{stuck} unsent for over {span_in_words(STUCK_SECONDS)}."
        results.append(CheckResult(f"outbox:{name}", f"Sending on {name}", fault, FIX_UNSENT, name))
    count, latest = await store.read(health.lost_messages, subject.now - LOSS_SECONDS)
    fault = f"{count} undeliverable in the last day. The latest was {latest}" if count else ""
    return [*results, CheckResult("lost", "Delivery", fault, FIX_LOST, alerts=False)]
