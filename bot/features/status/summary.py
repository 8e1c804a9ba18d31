"""What `mynah status` prints."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec.structs import asdict

from bot.config import Config
from bot.health.checks import run_checks
from bot.health.types import Subject
from memory.reports import outcomes
from memory.reports.damage import DATABASE_ERRORS
from memory.store import Store


def status(config: Config, store: Store | None, store_error: str = "") -> dict[str, Any]:
    subject = Subject.from_outside(config, store, store_error)
    results = asyncio.run(run_checks(subject))
    backlog = dict.fromkeys(outcomes.Backlog.__struct_fields__)
    if store:
        with suppress(*DATABASE_ERRORS), store.reading() as db:  # the checks report those
            backlog = asdict(outcomes.backlog(db))
    faults = {result.key: result.fault for result in results}
    channels = {name: faults.get(f"channel:{name}", faults["process"]) for name in config.channels}
    return {
        "healthy": not any(faults.values()),
        "home": str(config.home),
        "serving": subject.serving,
        **{key: getattr(subject.report, key, None) for key in ("pid", "started", "model")},
        "model_fault": faults.get("model"),
        "channels": [{"name": name, "fault": fault} for name, fault in channels.items()],
        "checks": [{"name": result.key, "title": result.title, "fault": result.fault} for result in results],
        **backlog,
    }


def lines(status: dict[str, Any]) -> Iterator[tuple[str, str]]:
    process_fault = next(check["fault"] for check in status["checks"] if check["name"] == "process")
    yield "home", status["home"]
    if status["pid"]:
        since = time.strftime("%Y-%m-%d %H:%M", time.localtime(status["started"]))
        yield "process", process_fault or f"serving since {since}, pid {status['pid']}"
        failing = f" FAILING: {status['model_fault']}" if status["model_fault"] else ""
        yield "model", status["model"] + failing
    else:
        yield "process", process_fault
    for channel in status["channels"]:
        yield channel["name"], f"DOWN: {channel['fault']}" if channel["fault"] else "receiving"
    if status["unsent"] is not None:
        yield "work", "{running} running, {queued} queued, {unsent} unsent".format_map(status)
    shown = {"process", "model", *(f"channel:{channel['name']}" for channel in status["channels"])}
    for check in status["checks"]:
        if check["fault"] and check["name"] not in shown:
            yield "FAULT", f"{check['title']}: {check['fault']}"
