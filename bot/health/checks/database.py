"""Whether the database is whole, and whether work on it succeeds."""

from bot.health.types import CheckResult, Subject
from memory.reports import health

KEY = "database"
TITLE = "The database"
RESTORE = "Stop Mynah, and bring back a backup with `mynah restore FILE --replace`."
UNUSABLE = (
    f"Check its server or its disk, and that no other program has it locked. If it is damaged: {RESTORE}"
)
ERRORS = 2  # within `ERROR_SECONDS`, with no message answered since
ERROR_SECONDS = 600


def unusable(cause: str) -> CheckResult:
    return CheckResult(KEY, TITLE, cause, UNUSABLE)


def damaged(damage: str) -> CheckResult:
    return CheckResult(KEY, TITLE, f"It is damaged: {damage}", RESTORE)


async def check(subject: Subject) -> list[CheckResult]:
    report, store = subject.report, subject.store
    if not store:
        return [unusable(subject.store_error)]
    damage = await subject.scan.damage() if subject.scan else ""
    if damage is None:  # a large database is judged by the serving process's last scan
        damage = report.damage if report else ""
    if damage:
        return [damaged(damage)]
    if report and report.write_fault:
        return [unusable(f"It cannot be written: {report.write_fault}")]
    answered = await store.read(health.last_answered)
    since = max(subject.now - ERROR_SECONDS, answered)
    errors = [cause for time, cause in report.database_errors if time > since] if report else []
    if len(errors) >= ERRORS:
        return [unusable(f"Work on it keeps failing: {errors[-1]}")]
    return [CheckResult(KEY, TITLE)]
