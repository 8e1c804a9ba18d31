"""`mynah doctor`: the live checks with their fixes, and trials that are too slow or costly to repeat."""

import asyncio
import logging
import shlex
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from msgspec import Struct

from adapters.channel import Misconfigured
from agent.models.local import chat, files
from agent.models.local.embedder import LocalEmbedder
from agent.models.providers import EMBEDDED
from agent.models.types import ModelError
from agent.sandbox import SandboxError
from bot.app import App
from bot.config import Config
from bot.errors import ConfigError, UserError
from bot.health import checks, connection_tests
from bot.health.outside import subject_of
from bot.health.types import Subject
from memory.sqlite import files as sqlite_files

log = logging.getLogger(__name__)


class Finding(Struct):
    check: str
    state: Literal["ok", "warning", "fault"]
    detail: str
    fix: str = ""


Check = Callable[[App], AsyncIterator[Finding]]


async def config(app: App) -> AsyncIterator[Finding]:
    path = app.config.path
    yield Finding("config", "ok", f"{path} is valid." if path.exists() else "There is none; defaults apply.")
    for private, mode in ((app.home, "700"), (app.home / ".env", "600")):
        if private.exists() and private.stat().st_mode & 0o077:
            fix = f"Run `chmod {mode} {shlex.quote(str(private))}`."
            yield Finding("config", "fault", f"{private} is open to other users of this machine.", fix)


async def models(app: App) -> AsyncIterator[Finding]:
    fix = "Run `mynah setup`, or correct [model] in config.toml and its key in .env."
    try:
        offered = app.models.offered
    except ModelError as error:
        yield Finding("model", "fault", str(error), fix)
        return
    for endpoint in offered.values():
        try:
            detail = await connection_tests.try_model(app.config, app.store, endpoint)
        except UserError as error:
            yield Finding("model", "fault", str(error), fix)
        else:
            if endpoint.provider is EMBEDDED and not app.models.config.name:
                yield Finding("model", "warning", detail, "`mynah setup` connects a more capable one.")
            else:
                yield Finding("model", "ok", detail)


async def channels(app: App) -> AsyncIterator[Finding]:
    if not app.config.channels:
        yield Finding("channels", "warning", "None is configured.", "`mynah setup` adds one.")
        return
    for name in app.config.channels:
        try:
            yield Finding(name, "ok", "\n".join(await connection_tests.try_channel(app.config, name)))
        except UserError as error:
            settings = isinstance(error, ConfigError) or isinstance(error.__cause__, Misconfigured)
            fix = f"Run `mynah setup --channel {name}`, or correct [channels.{name}] in config.toml."
            yield Finding(name, "fault", str(error), fix if settings else "Check the network and any proxy.")
    if not await app.store.read(app.access.admins):
        fix = "Run `mynah setup --code`, or put your user id in the channel's `admins`."
        yield Finding(
            "admins", "warning", "There is none, so nobody can admit people or is told of faults.", fix
        )


async def sandbox(app: App) -> AsyncIterator[Finding]:
    try:
        detail = f"Commands run in {await app.sandbox.describe()}."
    except SandboxError as error:
        fix = "Install bubblewrap. In a container or a service, see docs/deploy.md."
        yield Finding("sandbox", "fault", str(error), fix)
    else:
        fix = "" if app.sandbox.contained else 'Set backend = "auto" under [sandbox].'
        yield Finding("sandbox", "warning" if fix else "ok", detail, fix)


async def model_files(app: App) -> AsyncIterator[Finding]:
    names = {}  # each with the check that it belongs to
    if isinstance(app.searcher.embedder, LocalEmbedder):
        names[app.searcher.embedder.model] = "embedder"
    with suppress(ModelError):  # `models` tells of that
        for endpoint in app.models.offered.values():
            if endpoint.provider is EMBEDDED:
                names[endpoint.name or chat.candidates()[0]] = "model"
    for name, check in names.items():
        path = files.model_path(name)
        fix = "Mynah downloads it again when it can. Without a network, copy a whole one there."
        if files.is_file_name(name):
            fix = "Put a whole GGUF file there, or correct its name in config.toml."
            if not path.is_file():
                yield Finding(check, "fault", f"{path} does not exist.", fix)
        if path.is_file() and (damage := await asyncio.to_thread(files.damage, path)):
            yield Finding(check, "fault", f"{path} is damaged: {damage}.", fix)


async def live(app: App) -> AsyncIterator[Finding]:
    findings = await _live(replace(subject_of(app.config, app.store), scan=None))
    # The live check's scan is quicker, but compares no index with its table.
    if (path := sqlite_files.file_of(app.store.engine)) and (
        damage := await asyncio.to_thread(sqlite_files.damage, path)
    ):
        findings = [finding for finding in findings if finding.check != checks.database.KEY]
        yield Finding("database", "fault", f"{path} is damaged: {damage}", checks.database.RESTORE)
    for finding in findings:
        if finding.check == checks.model.KEY and app.models.main.provider is not EMBEDDED:
            finding.state = "warning"  # it tells of earlier calls, and the trial of now
        yield finding


async def _live(subject: Subject) -> list[Finding]:
    findings = []
    for result in await checks.run_checks(subject):
        name = "process" if result.key.startswith("channel:") else result.key.partition(":")[0]
        if result.key == checks.process.KEY and not subject.report:  # the doctor is also for before a start
            if subject.config.channels:
                findings.append(Finding(name, "warning", f"{result.fault}.", result.fix))
        elif result.fault:
            findings.append(Finding(name, "fault", f"{result.title}: {result.fault}", result.fix))
        elif result.key != checks.model.KEY:  # its trial says more
            findings.append(Finding(name, "ok", f"{result.title}: no fault."))
    return findings


async def cluster(app: App) -> AsyncIterator[Finding]:
    if not app.clustered:
        return
    from bot.cluster import volume
    from memory.postgres import queue

    live = await app.store.read(queue.live_workers)
    if others := await volume.elsewhere(app.store, app.home):
        detail = f"{len(others)} of {len(live)} node(s) do not share {app.home}."
        yield Finding("cluster", "fault", detail, volume.ADVICE)
    elif live:
        yield Finding("cluster", "ok", f"{len(live)} node(s) are running, and all share {app.home}.")
    else:
        yield Finding("cluster", "warning", "No node is running.", "Start them, and run this again.")


CHECKS: list[Check] = [config, models, model_files, channels, sandbox, cluster, live]


async def examine_without_database(config: Config, cause: str) -> list[Finding]:
    return await _live(subject_of(config, None, f"It cannot be opened: {cause}"))


async def examine(app: App) -> list[Finding]:
    """All checks run side by side, and one that breaks does not hide the others."""

    async def run(check: Check) -> list[Finding]:
        try:
            return [finding async for finding in check(app)]
        except Exception as error:
            log.debug("a check broke", exc_info=True)
            detail = app.redact(f"It could not be checked: {getattr(error, 'orig', error)}")
            return [Finding(check.__name__, "fault", detail, "Fix the other faults, and run this again.")]

    return [finding for findings in await asyncio.gather(*map(run, CHECKS)) for finding in findings]
