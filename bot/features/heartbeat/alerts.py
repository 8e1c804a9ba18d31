"""Who is told of a fault or a recovery, and when.

Each round compares how a check stands with what a person was last told. So an alert that quiet hours or a
crash held back still goes out later, and a fault that came and went in the night is never mentioned.
"""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from memory import people
from memory.inbox import Turn
from memory.work import checks
from memory.work.checks import Alert, Check, QuietHours
from scheduler.claims import PendingNotices, queue_notices
from scheduler.zones import find_zone, span_in_words

FAULTS_PER_COOL_DOWN = 3
DATABASE = "database"  # the key of the check whose alerts cannot rely on the outbox


class Recipient(Struct, frozen=True):
    name: str  # stays the same when their addresses change
    scope: int
    author: int
    addresses: Sequence[str]  # the usual one first


Send = Callable[[Recipient, str], Awaitable[bool]]  # says whether it arrived


def is_quiet(hours: QuietHours | None, now: float) -> bool:
    if hours is None:
        return False
    local = datetime.fromtimestamp(now, find_zone(hours.zone))
    return (local.hour * 60 + local.minute - hours.start) % 1440 < (hours.end - hours.start) % 1440


def news(check: Check, last: Alert, now: float, cool_down: float) -> tuple[str, Alert] | None:
    """What to say to someone who was last told `last`, and what they then know."""
    if not check.fault:
        return (f"✅ Well again: **{check.title}**", replace(last, failing=False)) if last.failing else None
    if last.failing:
        if now - last.time < cool_down:
            return None
        lasted = span_in_words((now - check.since) // 60 * 60 or 60)
        return f"⚠️ **{check.title}**, for {lasted} now: {check.fault}", last
    if now - last.first >= cool_down:
        last = replace(last, first=now, faults=0)
    if last.faults >= FAULTS_PER_COOL_DOWN:
        return None
    text = f"⚠️ **{check.title}**{':' if check.title[-1:].isalnum() else ''} {check.fault}"
    if last.faults + 1 == FAULTS_PER_COOL_DOWN:
        text += "\nThis keeps coming back, so I will not report it again for a while."
    return text, replace(last, failing=True, faults=last.faults + 1)


def announce(
    db: Connection, admins: Sequence[Recipient], now: float, cool_down: float, but: Collection[str] = ()
) -> list[Turn]:
    """Queue the alerts that are owed, one message for each chat, and note them as given.

    `but` has the keys of checks that are left out.
    """
    current = [check for check in checks.listed(db) if check.key not in but]
    told = checks.told(db)
    down = {check.channel for check in current if check.fault and check.channel}
    pending: PendingNotices = defaultdict(list)
    for check in current:
        own_chat = [Recipient("chat", check.scope, check.author or check.scope, [check.address])]
        for recipient in own_chat if check.address else admins:
            last = told.get((check.key, recipient.name)) or Alert(check.key, recipient.name, recipient.scope)
            if not (update := news(check, last, now, cool_down)):
                continue
            scopes = (recipient.scope, *(account.scope for account in people.linked(db, recipient.scope)))
            if is_quiet(checks.quiet_hours_of(db, scopes), now):
                continue
            text, alert = update
            address = _route(recipient.addresses, last.address if last.failing else "", down)
            checks.tell(db, replace(alert, address=address, time=now))
            # Named after what it follows, so two processes that both see the change queue one message.
            key = f"{check.key}:{recipient.name}:{check.since}:{last.time}"
            pending[recipient.scope, recipient.author, address].append((key, text))
    return queue_notices(db, pending)


def _route(addresses: Sequence[str], alerted_at: str, down: set[str]) -> str:
    """A working channel before a faulty one, and a recovery goes where its alert went."""
    return min(addresses, key=lambda address: (address.partition(":")[0] in down, address != alerted_at))


class DirectAlerts:
    """Alerts that are sent past the database, and noted only in memory. Quiet hours do not hold them."""

    def __init__(self, send: Send, confirm: int, cool_down: float) -> None:
        self._send = send
        self._confirm = confirm
        self._cool_down = cool_down
        self._states: dict[str, Check] = {}  # each as it was first found in its present state
        self._rounds: Counter[str] = Counter()  # for which it has been so
        self._told: dict[tuple[str, str], Alert] = {}

    @property
    def keys(self) -> set[str]:
        """The checks that are announced here. A fault's end is told in the same way as its start."""
        return {DATABASE, *(alert.key for alert in self._told.values() if alert.failing)}

    async def tell(
        self, admins: Sequence[Recipient], found: Sequence[Check], now: float, *, everything: bool
    ) -> None:
        """Of the database's own fault; or of `everything`, while no other alert can be queued."""
        for check in found:
            first = self._states.get(check.key)
            if not first or bool(first.fault) != bool(check.fault):
                first = self._states[check.key] = replace(check, since=now)
                self._rounds[check.key] = 0
            self._rounds[check.key] += 1
            if self._rounds[check.key] >= self._confirm and (everything or check.key in self.keys):
                for admin in admins:
                    await self._tell(admin, replace(check, since=first.since), now)

    async def _tell(self, admin: Recipient, check: Check, now: float) -> None:
        last = self._told.get((check.key, admin.name)) or Alert(check.key, admin.name, admin.scope)
        if update := news(check, last, now, self._cool_down):
            text, alert = update
            if await self._send(admin, text):
                self._told[check.key, admin.name] = replace(alert, time=now)
