"""Checks of what the serving process reports about itself."""

from bot.health.report import REFRESH_SECONDS
from bot.health.types import CheckResult, Subject
from i18n import english
from memory.config import MemoryConfig
from memory.reports import health
from scheduler.zones import span_in_words

SILENCE_LIMIT = 4 * REFRESH_SECONDS
FIX_CHANNEL = "Restart Mynah if you have changed its settings. Only one program may use a token."
FIX_MODEL = "This ends when a model next answers a message."
FIX_BUDGET = "Wait until midnight, or raise the cap under [budget]."
FIX_EMBEDDER = 'Mynah keeps trying by itself. To do without it, set embedder = "none" under [memory].'


async def check_process(subject: Subject) -> list[CheckResult]:
    """Whether `mynah serve` runs, and whether each channel receives."""
    fault, fix = _process_fault(subject)
    results = [CheckResult("process", english("The process"), fault, fix)]
    if report := subject.report:
        faults = dict.fromkeys(subject.config.channels, english("it is new in the config; restart Mynah"))
        for name, fault in (faults | report.channels).items():
            results.append(
                CheckResult(
                    f"channel:{name}", english("The channel {name}", name=name), fault, FIX_CHANNEL, name
                )
            )
    return results


def _process_fault(subject: Subject) -> tuple[str, str]:
    if not subject.serving:
        return english("`mynah serve` is not running"), "Run `mynah serve`, or `mynah service install`."
    if not subject.report:
        return "`mynah serve` is starting", "If this lasts, it cannot write to its home; see its log."
    if (silence := subject.now - subject.report.written) > SILENCE_LIMIT:
        return f"`mynah serve` has given no sign of life for {span_in_words(silence)}", "Restart Mynah."
    return "", ""


async def check_model(subject: Subject) -> list[CheckResult]:
    """Whether a model answers, judged by the calls that were made anyway, and whether any may be made."""
    if not (report := subject.report):
        return []
    fault = report.model_fault
    # A restart is no sign that it works again.
    if not report.model_tried and subject.store and await subject.store.read(health.was_failing, "model"):
        fault = english("It was failing before the last start, and has not been called since.")
    spent = english("Today's cap is reached, so I call no model.") if report.over_budget else ""
    return [
        CheckResult("model", english("The model"), fault, FIX_MODEL),
        CheckResult("budget", english("The budget"), spent, FIX_BUDGET),
    ]


async def check_embedder(subject: Subject) -> list[CheckResult]:
    """Whether search by meaning works."""
    if not subject.report or subject.config.section("memory", MemoryConfig).embedder_is_off:
        return []
    cause = subject.report.embedder_fault
    return [
        CheckResult(
            "embedder",
            english("The embedder"),
            cause and english("Search goes by words alone. {cause}", cause=cause),
            FIX_EMBEDDER,
        )
    ]
