"""`mynah doctor`: the live checks, and the tests that are too slow or costly to run all the time."""

import asyncio
import logging
import shlex
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from msgspec import Struct

from agent.models.local import chat, files
from agent.models.local.embedder import LocalEmbedder
from agent.models.providers import EMBEDDED
from agent.models.types import ModelError
from agent.sandbox import SandboxError
from bot.app import App
from bot.config import Config
from bot.health.checks import run_checks, storage
from bot.health.connection_tests import FIX_MODEL, ConnectionFailed, try_channel, try_model
from bot.health.types import Subject
from memory.sqlite.files import damage, file_of

log = logging.getLogger(__name__)


class Finding(Struct):
    check: str
    state: Literal["ok", "warning", "fault"]
    detail: str
    fix: str = ""


async def config(app: App) -> AsyncIterator[Finding]:
    path = app.config.path
    yield Finding("config", "ok", f"{path} is valid." if path.exists() else "There is none; defaults apply.")
    for private, mode in ((app.home, "700"), (app.home / ".env", "600")):
        if private.exists() and private.stat().st_mode & 0o077:
            fix = f"Run `chmod {mode} {shlex.quote(str(private))}`."
            yield Finding("config", "fault", f"{private} is open to other users of this machine.", fix)


async def models(app: App) -> AsyncIterator[Finding]:
    try:
        offered = app.models.offered
    except ModelError as error:
        yield Finding("model", "fault", str(error), FIX_MODEL)
        return
    for endpoint in offered.values():
        try:
            detail = await try_model(app.config, app.store, endpoint)
        except ConnectionFailed as error:
            yield Finding("model", "fault", str(error), error.fix)
        else:
            is_default = endpoint.provider is EMBEDDED and not app.models.config.name
            fix = "`mynah setup` connects a more capable one." if is_default else ""
            yield Finding("model", "warning" if fix else "ok", detail, fix)


async def channels(app: App) -> AsyncIterator[Finding]:
    if not app.config.channels:
        yield Finding("channels", "warning", "None is configured.", "`mynah setup` adds one.")
        return
    for name in app.config.channels:
        try:
            yield Finding(name, "ok", "\n".join(await try_channel(app.config, app.store, name)))
        except ConnectionFailed as error:
            yield Finding(name, "fault", str(error), error.fix)
    if not await app.store.read(app.access.admins):
        fix = "Run `mynah setup --code`, or put your user id in the channel's `admins`."
        detail = "There is none, so nobody can admit people or is told of faults."
        yield Finding("admins", "warning", detail, fix)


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
    if isinstance(embedder := await app.searcher.embedder_in_use(), LocalEmbedder):
        names[embedder.model] = "embedder"
    with suppress(ModelError):  # `models` reports that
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
        if path.is_file() and (fault := await asyncio.to_thread(files.damage, path)):
            yield Finding(check, "fault", f"{path} is damaged: {fault}.", fix)


async def live(app: App) -> AsyncIterator[Finding]:
    findings = await _live(replace(Subject.from_outside(app.config, app.store), scan=None))
    # The live check's scan is quicker, but compares no index with its table.
    if (path := file_of(app.store.engine)) and (fault := await asyncio.to_thread(damage, path)):
        findings = [finding for finding in findings if finding.check != storage.DATABASE]
        yield Finding("database", "fault", f"{path} is damaged: {fault}", storage.RESTORE)
    for finding in findings:
        if finding.check == "model" and app.models.main.provider is not EMBEDDED:
            finding.state = "warning"  # it is about earlier calls; the connection test is about now
        yield finding


async def without_database(config: Config, cause: str) -> list[Finding]:
    return await _live(Subject.from_outside(config, None, cause))


async def _live(subject: Subject) -> list[Finding]:
    findings = []
    for result in await run_checks(subject):
        name = "process" if result.kind == "channel" else result.kind
        if result.key == "process" and not subject.report:  # not a fault before the first start
            if subject.config.channels:
                findings.append(Finding(name, "warning", f"{result.fault}.", result.fix))
        elif result.fault:
            findings.append(Finding(name, "fault", f"{result.title}: {result.fault}", result.fix))
        elif result.key != "model":  # its connection test says more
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


async def examine(app: App) -> list[Finding]:
    """The checks run concurrently, and one that raises does not hide the others."""

    async def run(check: Callable[[App], AsyncIterator[Finding]]) -> list[Finding]:
        try:
            return [finding async for finding in check(app)]
        except Exception as error:
            log.debug("a check broke", exc_info=True)
            detail = app.redact(f"It could not be checked: {getattr(error, 'orig', error)}")
            return [Finding(check.__name__, "fault", detail, "Fix the other faults, and run this again.")]

    checks = (config, models, model_files, channels, sandbox, cluster, live)
    return [finding for findings in await asyncio.gather(*map(run, checks)) for finding in findings]
