"""The heartbeat's state: each check's last result, what each person was last told, and quiet hours."""

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, delete, insert, select, update

from memory.schema import fetch, fetch_one, table
from memory.scopes import SHARED, Audience


class Check(Struct):
    key: str
    title: str
    fault: str = ""  # empty while all is well
    channel: str = ""  # the channel that it is about, which its alerts then avoid
    scope: int = SHARED
    author: int | None = None
    job: int | None = None  # the job that runs a plain-language check
    address: str = ""  # the chat that is alerted; if empty, the admins are
    since: float = 0  # when it last went from well to faulty, or back
    checked: float = 0


checks = table("checks", Check, key=["key"])


class Alert(Struct, frozen=True):
    """What one person or room was last told of one check."""

    key: str
    recipient: str
    scope: int
    failing: bool = False
    address: str = ""
    time: float = 0
    first: float = 0  # when the current cool-down began
    faults: int = 0  # announced since then


alerts = table("alerts", Alert, key=["key", "recipient"])


class QuietHours(Struct, frozen=True):
    scope: int
    start: int  # minutes after midnight
    end: int
    zone: str


quiet_hours = table("quiet_hours", QuietHours, key=["scope"])


def listed(db: Connection, audience: Audience | None = None) -> list[Check]:
    """With no audience, everyone's."""
    query = select(checks).order_by(checks.c.job.nulls_first(), checks.c.key)
    return fetch(db, Check, query.where(checks.c.scope.in_(audience.own)) if audience else query)


def save(db: Connection, found: list[Check], now: float, job: int | None = None) -> None:
    """Replace the checks of a job, or those that belong to none."""
    before = {row.key: Check(*row) for row in db.execute(select(checks).where(checks.c.job == job))}
    changed = []
    for check in found:
        old = before.pop(check.key, None)
        check.job, check.checked = job, now
        check.since = old.since if old and bool(old.fault) == bool(check.fault) else now
        if old is None or check != msgspec.structs.replace(old, checked=now):
            changed.append(check)
    if gone := [*before, *(check.key for check in changed)]:
        db.execute(delete(checks).where(checks.c.key.in_(gone)))
        db.execute(delete(alerts).where(alerts.c.key.in_(before)))
    if changed:
        db.execute(insert(checks), msgspec.to_builtins(changed))
    db.execute(update(checks).where(checks.c.job == job).values(checked=now))


def forget_job(db: Connection, job: int) -> None:
    save(db, [], 0, job)


def told(db: Connection) -> dict[tuple[str, str], Alert]:
    return {(row.key, row.recipient): Alert(*row) for row in db.execute(select(alerts))}


def tell(db: Connection, alert: Alert) -> None:
    db.execute(delete(alerts).where(alerts.c.key == alert.key, alerts.c.recipient == alert.recipient))
    db.execute(insert(alerts), msgspec.structs.asdict(alert))


def quiet_hours_of(db: Connection, scopes: tuple[int, ...]) -> QuietHours | None:
    return fetch_one(db, QuietHours, select(quiet_hours).where(quiet_hours.c.scope.in_(scopes)))


def set_quiet_hours(db: Connection, audience: Audience, hours: QuietHours | None) -> None:
    db.execute(delete(quiet_hours).where(quiet_hours.c.scope.in_(audience.own)))
    if hours:
        db.execute(insert(quiet_hours), msgspec.structs.asdict(hours))
