"""Whether a model answers, judged by the calls that were made anyway, and whether any may be made."""

from bot.health.types import CheckResult, Subject
from memory.reports import health

KEY = "model"
FIX = "This ends when a model next answers a message."
FIX_BUDGET = "Wait until midnight, or raise the cap under [budget]."


async def check(subject: Subject) -> list[CheckResult]:
    if not (report := subject.report):
        return []
    fault = report.model_fault
    # A restart is no sign that it works again.
    if not report.model_tried and subject.store and await subject.store.read(health.was_failing, KEY):
        fault = "It was failing before the last start, and has not been called since."
    spent = "Today's cap is reached, so I call no model." if report.over_budget else ""
    return [CheckResult(KEY, "The model", fault, FIX), CheckResult("budget", "The budget", spent, FIX_BUDGET)]
