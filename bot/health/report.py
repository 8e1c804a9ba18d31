"""What only a running `mynah serve` knows of itself, and how it tells other processes."""

import os
from pathlib import Path

import msgspec
from msgspec import Struct

from bot.locks import is_held

FILE = "run/status.json"
SIZE = 16_384  # padded to this, so that it can be overwritten on a full disk
REFRESH_SECONDS = 20  # it is written this often even if nothing has changed


class Report(Struct, kw_only=True):
    owner: str  # the lock of the process that wrote it
    pid: int
    started: float
    model: str
    channels: dict[str, str]  # each one's fault; empty while it receives
    model_fault: str = ""
    model_tried: bool = False  # since the start
    embedder_fault: str = ""
    over_budget: bool = False
    damage: str = ""  # found by its last scan of the database
    write_fault: str = ""
    database_errors: list[tuple[float, str]] = []  # the latest, with their times
    written: float = 0


def publish(home: Path, report: Report) -> None:
    content = msgspec.json.encode(report)
    with open(os.open(home / FILE, os.O_CREAT | os.O_WRONLY, 0o600), "wb") as file:
        file.write(content.ljust(SIZE))
        file.truncate()


def server_state(home: Path) -> tuple[bool, Report | None]:
    """Whether `mynah serve` runs, and its report. One that has only just started has made none."""
    if not is_held(home / "run/serve"):
        return False, None
    for _ in range(3):  # a read can overlap a write
        try:
            report = msgspec.json.decode((home / FILE).read_bytes(), type=Report)
        except (FileNotFoundError, ValueError):
            continue
        return True, report if is_held(home / "run" / report.owner) else None
    return True, None
