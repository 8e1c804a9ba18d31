"""The heartbeat in a running Mynah: what it checks there, whom it tells, and `HEARTBEAT.md`."""

import logging
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.channel import ChannelError, Outgoing
from adapters.envelope import Address
from adapters.markdown import escape_markdown
from bot.app import App
from bot.features.heartbeat import checklist
from bot.features.heartbeat.alerts import Recipient
from bot.features.heartbeat.beating import Heartbeat
from memory import people
from memory.people import OPERATOR_ADDRESS
from memory.reports.damage import DATABASE_ERRORS
from memory.scopes import OPERATOR, SHARED
from memory.work import jobs
from memory.work.checks import Check
from scheduler import jobs as scheduled
from scheduler import phrases
from scheduler.config import HeartbeatConfig, JobsConfig
from scheduler.zones import ScheduleError, host_zone

log = logging.getLogger(__name__)
FILE = "HEARTBEAT.md"


def heartbeat_of(app: App, config: HeartbeatConfig, clock: Callable[[], float] = time.time) -> Heartbeat:
    return Heartbeat(
        app.store,
        config,
        built_in=partial(_built_in, app, config),
        admins=partial(_recipients, app),
        send_directly=partial(_send_directly, app),
        on_recovery=app.health.database_errors.clear,
        redact=app.redact,
        clock=clock,
    )


async def _built_in(app: App, config: HeartbeatConfig, now: float) -> list[Check]:
    found = [
        Check(result.key, result.title, escape_markdown(result.fault), result.channel)
        for result in await app.health.results(now)
        if result.alerts
    ]
    with suppress(*DATABASE_ERRORS):  # the live checks tell of those
        found += await _follow_file(app, config, now)
    return found


async def _follow_file(app: App, config: HeartbeatConfig, now: float) -> list[Check]:
    """Keep the job that runs the file's checks in step with it. A file that cannot be used is a fault."""
    path, job = app.home / FILE, await app.store.read(jobs.with_key, FILE)
    if job is None and not path.exists():
        return []
    try:
        text = "\n".join(checklist.read(path))
    except ScheduleError as error:
        return [Check("file", FILE, str(error))]
    zone = app.settings("jobs", JobsConfig).timezone or host_zone()
    schedule = str(phrases.parse(config.schedule, zone, now))
    wanted = {"text": text, "schedule": schedule, "zone": zone, "model": config.model}
    outdated = any(getattr(job, name) != value for name, value in wanted.items()) if job else bool(text)
    if outdated:
        await app.store.write(_replace_job, wanted, now)
    return [Check("file", FILE)]


def _replace_job(db: Connection, wanted: dict[str, str], now: float) -> None:
    job = jobs.with_key(db, FILE)
    if not wanted["text"]:
        if job:
            scheduled.delete(db, job)
        return
    if job:  # it keeps its id, and so its items keep their state
        jobs.change(db, job, state="paused", **wanted)
        scheduled.resume(db, job, now)
    else:
        job = checklist.CHECK.job(scope=OPERATOR, author=OPERATOR, name=FILE, key=FILE, **wanted)
        scheduled.add(db, job, now)
    scheduled.run_now(db, job, now)


async def _recipients(app: App) -> list[Recipient]:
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
    """One try at each address, past the outbox."""
    for address in map(Address.parse, recipient.addresses):
        if not (link := app.channels.get(address.channel)):
            continue
        try:
            if address.chat.startswith("~"):
                address = replace(address, chat=await link.channel.direct_chat(address.chat[1:]))
            page = link.channel.paginate(app.redact(text))[0]
            await link.channel.send(address, Outgoing(key=secrets.token_hex(8), page=page))
            return True
        except ChannelError as error:
            log.warning("an alert could not be sent to %s: %s", address, error)
    return False
