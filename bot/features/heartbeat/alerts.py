"""Who is told of a fault or a recovery, and when.

Each round compares a check's state with what a person was last told. So an alert that quiet hours or a
crash held back still goes out later, and a fault that came and went in the night is never mentioned.
"""

import logging
import secrets
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.channel import ChannelError, Outgoing
from adapters.envelope import Address
from bot.app import App
from i18n import english
from memory import people
from memory.people import OPERATOR_ADDRESS
from memory.reports.damage import DATABASE_ERRORS
from memory.scopes import OPERATOR, SHARED
from memory.work import checks
from memory.work.checks import Alert, Check, QuietHours
from scheduler.claims import PendingNotices, queue_notices
from scheduler.zones import find_zone, span_in_words

log = logging.getLogger(__name__)
FAULTS_PER_COOL_DOWN = 3
DATABASE = "database"  # the key of the check whose alerts cannot rely on the outbox


class Recipient(Struct, frozen=True):
    name: str  # stays the same when their addresses change
    scope: int
    author: int
    addresses: Sequence[str]  # the usual one first


def is_quiet(hours: QuietHours | None, now: float) -> bool:
    if hours is None:
        return False
    local = datetime.fromtimestamp(now, find_zone(hours.zone))
    return (local.hour * 60 + local.minute - hours.start) % 1440 < (hours.end - hours.start) % 1440


def next_alert(check: Check, last: Alert, now: float, cool_down: float) -> tuple[str, Alert] | None:
    """What to say to someone who was last told `last`, and what they then know."""
    if not check.fault:
        return (
            (english("✅ Well again: **{title}**", title=check.title), replace(last, failing=False))
            if last.failing
            else None
        )
    if last.failing:
        if now - last.time < cool_down:
            return None
        lasted = span_in_words((now - check.since) // 60 * 60 or 60)
        return english(
            "⚠️ **{title}**, for {lasted} now: {fault}", title=check.title, lasted=lasted, fault=check.fault
        ), last
    if now - last.first >= cool_down:
        last = replace(last, first=now, faults=0)
    if last.faults >= FAULTS_PER_COOL_DOWN:
        return None
    is_word = check.title[-1:].isalnum()
    form = english("⚠️ **{title}**: {fault}") if is_word else english("⚠️ **{title}** {fault}")
    text = form.format(title=check.title, fault=check.fault)
    if last.faults + 1 == FAULTS_PER_COOL_DOWN:
        text += "\n" + english("This keeps coming back, so I will not report it again for a while.")
    return text, replace(last, failing=True, faults=last.faults + 1)


def announce(
    db: Connection, admins: Sequence[Recipient], now: float, cool_down: float, skipped: Collection[str] = ()
) -> None:
    """Queue the alerts that are due, in one message for each chat, except for the `skipped` checks."""
    current = [check for check in checks.listed(db) if check.key not in skipped]
    told = checks.told(db)
    down = {check.channel for check in current if check.fault and check.channel}
    pending: PendingNotices = defaultdict(list)
    for check in current:
        own_chat = [Recipient("chat", check.scope, check.author or check.scope, [check.address])]
        for recipient in own_chat if check.address else admins:
            last = told.get((check.key, recipient.name)) or Alert(check.key, recipient.name, recipient.scope)
            if not (update := next_alert(check, last, now, cool_down)):
                continue
            scopes = (recipient.scope, *(account.scope for account in people.linked(db, recipient.scope)))
            if is_quiet(checks.quiet_hours_of(db, scopes), now):
                continue
            text, alert = update
            address = _route(recipient.addresses, last.address if last.failing else "", down)
            checks.tell(db, replace(alert, address=address, time=now))
            # Two processes that both see the change make the same key, so only one message is queued.
            key = f"{check.key}:{recipient.name}:{check.since}:{last.time}"
            pending[recipient.scope, recipient.author, address].append((key, text))
    queue_notices(db, pending)


def _route(addresses: Sequence[str], alerted_at: str, down: set[str]) -> str:
    """A working channel before a faulty one, and a recovery goes where its alert went."""
    return min(addresses, key=lambda address: (address.partition(":")[0] in down, address != alerted_at))


class DirectAlerts:
    """Alerts that bypass the database, and are noted only in memory. Quiet hours do not hold them."""

    def __init__(self, app: App, confirm: int, cool_down: float) -> None:
        self._app = app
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
        """Announce the database's own fault, or `everything` while no other alert can be queued."""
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
        if update := next_alert(check, last, now, self._cool_down):
            text, alert = update
            if await _send_directly(self._app, admin, text):
                self._told[check.key, admin.name] = replace(alert, time=now)


async def admins_of(app: App) -> list[Recipient]:
    try:
        return await app.store.read(_admins, app)
    except DATABASE_ERRORS:  # the config's admins are then all that is known
        listed = [(name, user) for name, channel in app.config.channels.items() for user in channel.admins]
        return [Recipient(f"{name}:{user}", SHARED, OPERATOR, [f"{name}:~{user}"]) for name, user in listed]


def _admins(db: Connection, app: App) -> list[Recipient]:
    by_address = {account.address: account for account in people.everyone(db)}

    def recipient(addresses: list[str]) -> Recipient:
        if not (account := by_address.get(min(addresses))):  # listed in the config, and yet to write
            return Recipient(addresses[0].replace(":~", ":"), SHARED, OPERATOR, addresses)
        return Recipient(f"{account.channel}:{account.user_id}", account.scope, account.scope, addresses)

    return [recipient(addresses) for addresses in app.access.admins(db) or [[OPERATOR_ADDRESS]]]


async def _send_directly(app: App, recipient: Recipient, text: str) -> bool:
    """Try each address once, without the outbox. Returns whether it arrived."""
    for address in map(Address.parse, recipient.addresses):
        if not (runner := app.channels.get(address.channel)):
            continue
        try:
            if address.chat.startswith("~"):
                address = replace(address, chat=await runner.channel.direct_chat(address.chat[1:]))
            page = runner.channel.paginate(app.redact(text))[0]
            await runner.channel.send(address, Outgoing(key=secrets.token_hex(8), page=page))
            return True
        except ChannelError as error:
            log.warning("an alert could not be sent to %s: %s", address, error)
    return False
