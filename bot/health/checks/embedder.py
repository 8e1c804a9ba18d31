"""Whether search by meaning works."""

from bot.health.types import CheckResult, Subject
from memory.config import MemoryConfig

KEY = "embedder"
FIX = 'Mynah keeps trying by itself. To do without it, set embedder = "none" under [memory].'


async def check(subject: Subject) -> list[CheckResult]:
    if not subject.report or subject.config.section("memory", MemoryConfig).embedder_is_off:
        return []
    cause = subject.report.embedder_fault
    return [CheckResult(KEY, "The embedder", cause and f"Search goes by words alone. {cause}", FIX)]
