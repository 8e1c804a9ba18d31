"""`mynah status`."""

import asyncio
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import click
from msgspec.structs import asdict

from bot import logs
from bot.cli.home import database_errors
from bot.cli.output import print_json, print_lines
from bot.config import Config, home_folder


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
def command(as_json: bool) -> None:
    """Show whether Mynah is serving, what is wrong, and what waits. A fault exits with 1."""
    from bot.health.checks import run_checks
    from bot.health.outside import open_subject
    from memory.reports import outcomes
    from memory.reports.damage import DATABASE_ERRORS

    config = Config(home_folder())
    logs.configure(config.secrets.redact, logging.WARNING)
    with database_errors(), open_subject(config) as subject:
        results = asyncio.run(run_checks(subject))
        backlog = dict.fromkeys(outcomes.Backlog.__struct_fields__)
        if subject.store:
            with suppress(*DATABASE_ERRORS), subject.store.reading() as db:  # the checks report those
                backlog = asdict(outcomes.backlog(db))
    faults = {result.key: result.fault for result in results}
    status = {
        "healthy": not any(faults.values()),
        "home": str(config.home),
        "serving": subject.serving,
        **{key: getattr(subject.report, key, None) for key in ("pid", "started", "model")},
        "model_fault": faults.get("model"),
        "channels": [
            {"name": n, "fault": faults.get(f"channel:{n}", faults["process"])} for n in config.channels
        ],
        "checks": [{"name": result.key, "title": result.title, "fault": result.fault} for result in results],
        **backlog,
    }
    if as_json:
        print_json(status)
    else:
        print_lines(f"{name:9} {text}" for name, text in _lines(status, faults["process"]))
    sys.exit(0 if status["healthy"] else 1)


def _lines(status: dict[str, Any], process_fault: str) -> Iterator[tuple[str, str]]:
    yield "home", status["home"]
    if status["pid"]:
        since = time.strftime("%Y-%m-%d %H:%M", time.localtime(status["started"]))
        yield "process", process_fault or f"serving since {since}, pid {status['pid']}"
        yield (
            "model",
            status["model"] + (f" FAILING: {status['model_fault']}" if status["model_fault"] else ""),
        )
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
