"""What a check is given, and what it finds."""

import time
from dataclasses import dataclass
from typing import Self

from msgspec import Struct

from bot.config import Config
from bot.health.report import Report, server_state
from memory.reports.damage import DamageScan
from memory.store import Store


@dataclass(frozen=True)
class Subject:
    """The home that is checked, as any process can see it."""

    config: Config
    store: Store | None  # `None` if it could not be opened
    report: Report | None  # of the serving process
    serving: bool
    now: float
    scan: DamageScan | None = None  # of an SQLite database
    store_error: str = ""

    @classmethod
    def from_outside(cls, config: Config, store: Store | None, cause: str = "") -> Self:
        """For a process other than the serving one. `cause` says why there is no store."""
        serving, report = server_state(config.home)
        scan = DamageScan.of(store.engine) if store else None
        return cls(config, store, report, serving, time.time(), scan, cause)


class CheckResult(Struct, frozen=True):
    """Plain text, without anyone's words."""

    key: str
    title: str
    fault: str = ""  # empty while all is well
    fix: str = ""
    channel: str = ""  # the channel that it is about
    alerts: bool = True  # false if the admins hear of it in another way

    @property
    def kind(self) -> str:
        """A check of each channel has keys such as `outbox:telegram`."""
        return self.key.partition(":")[0]
