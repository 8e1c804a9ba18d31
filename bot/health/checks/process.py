"""Whether `mynah serve` runs, and whether each channel receives."""

from bot.health.report import REFRESH_SECONDS
from bot.health.types import CheckResult, Subject
from scheduler.zones import span_in_words

KEY = "process"
SILENCE_LIMIT = 4 * REFRESH_SECONDS
FIX_CHANNEL = "Restart Mynah if you have changed its settings. Only one program may use a token."


async def check(subject: Subject) -> list[CheckResult]:
    fault, fix = _fault(subject)
    results = [CheckResult(KEY, "The process", fault, fix)]
    if report := subject.report:
        faults = dict.fromkeys(subject.config.channels, "it is new in the config; restart Mynah")
        for name, fault in (faults | report.channels).items():
            results.append(CheckResult(f"channel:{name}", f"The channel {name}", fault, FIX_CHANNEL, name))
    return results


def _fault(subject: Subject) -> tuple[str, str]:
    if not subject.serving:
        return "`mynah serve` is not running", "Run `mynah serve`, or `mynah service install`."
    if not subject.report:
        return "`mynah serve` is starting", "If this lasts, it cannot write to its home; see its log."
    if (silence := subject.now - subject.report.written) > SILENCE_LIMIT:
        return f"`mynah serve` has given no sign of life for {span_in_words(silence)}", "Restart Mynah."
    return "", ""
