"""`mynah status`."""

import asyncio
import logging
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click
from msgspec.structs import asdict

from bot import logs
from bot.cli.home import database_errors
from bot.cli.output import print_json, print_lines
from bot.config import Config, home_folder

if TYPE_CHECKING:
    from bot.health.types import CheckResult, Subject


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
def command(as_json: bool) -> None:
    """Show whether Mynah is serving, what is wrong, and what waits. A fault exits with 1."""
    from bot.health.checks import run_checks
    from bot.health.outside import open_subject

    config = Config(home_folder())
    logs.configure(config.secrets.redact, logging.WARNING)
    with database_errors(), open_subject(config) as subject:
        results = asyncio.run(run_checks(subject))
        backlog = _backlog(subject)
    healthy = not any(result.fault for result in results)
    if as_json:
        print_json({"healthy": healthy} | _fields(subject, results) | backlog)
    else:
        print_lines(f"{name:9} {text}" for name, text in _lines(subject, results, backlog))
    sys.exit(0 if healthy else 1)


def _backlog(subject: "Subject") -> dict[str, int | None]:
    from memory.reports import outcomes
    from memory.reports.damage import DATABASE_ERRORS

    if subject.store:
        with suppress(*DATABASE_ERRORS), subject.store.reading() as db:  # the checks tell of those
            return asdict(outcomes.backlog(db))
    return dict.fromkeys(outcomes.Backlog.__struct_fields__)


def _fields(subject: "Subject", results: list["CheckResult"]) -> dict[str, object]:
    faults = {result.key: result.fault for result in results}
    return {
        "home": str(subject.config.home),
        "serving": subject.serving,
        **{key: getattr(subject.report, key, None) for key in ("pid", "started", "model")},
        "model_fault": faults.get("model"),
        "channels": [{"name": name, "fault": fault} for name, fault in _channels(subject, faults).items()],
        "checks": [{"name": result.key, "title": result.title, "fault": result.fault} for result in results],
    }


def _lines(
    subject: "Subject", results: list["CheckResult"], backlog: dict[str, int | None]
) -> list[tuple[str, str]]:
    faults = {result.key: result.fault for result in results}
    lines = [("home", str(subject.config.home)), ("process", faults["process"])]
    if report := subject.report:
        since = time.strftime("%Y-%m-%d %H:%M", time.localtime(report.started))
        lines[-1] = ("process", faults["process"] or f"serving since {since}, pid {report.pid}")
        lines.append(
            ("model", report.model + (f" FAILING: {faults['model']}" if faults.get("model") else ""))
        )
    for name, fault in _channels(subject, faults).items():
        lines.append((name, f"DOWN: {fault}" if fault else "receiving"))
    if backlog["unsent"] is not None:
        lines.append(("work", "{running} running, {queued} queued, {unsent} unsent".format(**backlog)))
    shown = {"process", "model", *(f"channel:{name}" for name in subject.config.channels)}
    return lines + [("FAULT", f"{r.title}: {r.fault}") for r in results if r.fault and r.key not in shown]


def _channels(subject: "Subject", faults: dict[str, str]) -> dict[str, str]:
    return {name: faults.get(f"channel:{name}", faults["process"]) for name in subject.config.channels}
