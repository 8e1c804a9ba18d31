"""The `[jobs]`, `[heartbeat]` and `[reflection]` sections."""

from msgspec import Struct

from scheduler.zones import find_zone, host_zone


class JobsConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    timezone: str = ""  # for people whose own zone is not known; if empty, they are asked
    catch_up_minutes: int = 60  # a run that is later than this is recorded as missed
    pause_after: int = 3  # failed runs in a row that pause a job
    per_chat: int = 200  # the most jobs that one person or room may have
    script_seconds: int = 120  # how long a job's script may run

    def __post_init__(self) -> None:
        for name in ("catch_up_minutes", "pause_after", "per_chat", "script_seconds"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1")
        if self.timezone:
            self.timezone = find_zone(self.timezone).key

    @property
    def usual_zone(self) -> str:
        """For when there is nobody to ask."""
        return self.timezone or host_zone()


class Probe(Struct, kw_only=True, forbid_unknown_fields=True):
    name: str  # what alerts call it
    url: str = ""  # healthy if a GET ends in a 2xx status
    command: str = ""  # or: a shell command, run on the host; healthy if it exits with 0
    contains: str = ""  # text that the page or the output must hold
    timeout: float = 10  # seconds

    def __post_init__(self) -> None:
        if bool(self.url) == bool(self.command):
            raise ValueError(f"the check {self.name!r} needs either a url or a command")
        if self.url and not self.url.startswith(("http://", "https://")):
            raise ValueError(f"the url of the check {self.name!r} must start with http:// or https://")
        if self.timeout <= 0:
            raise ValueError(f"the timeout of the check {self.name!r} must be above 0")


class HeartbeatConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    alerts: bool = True  # tell the admins of faults
    seconds: float = 60  # between rounds of the checks that need no model
    confirm: int = 2  # rounds in a row that must agree before a fault or a recovery counts
    cool_down_hours: float = 12  # a lasting fault is mentioned again after this long
    schedule: str = "every 1h"  # of the plain-language checks, which call a model
    model: str = ""  # for those checks, instead of the usual one
    ping_url: str = ""  # fetched after each round, so that an outside monitor notices when that stops
    min_free_mb: int = 500  # less free disk space than this is a fault
    checks: list[Probe] = []  # your own, each a `[[heartbeat.checks]]` table

    def __post_init__(self) -> None:
        for name in ("seconds", "confirm", "cool_down_hours"):
            if getattr(self, name) <= 0:
                raise ValueError(f"{name} must be above 0")
        if self.ping_url and not self.ping_url.startswith(("http://", "https://")):
            raise ValueError("ping_url must start with http:// or https://")
        if len({check.name for check in self.checks}) < len(self.checks):
            raise ValueError("two checks have the same name")
        if self.schedule != "every 1h":
            import time

            from scheduler import phrases, schedules

            if isinstance(phrases.parse(self.schedule, "UTC", time.time()), schedules.Once):
                raise ValueError("schedule must repeat, like 'every 30m' or '0 8-20 * * *'")


class ReflectionConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    failures: bool = True  # study the day's tool failures
    todos: bool = True  # close the to-do items that turn out to be finished
    hour: int = 3  # when, in the time zone of `[jobs]` or else of the host

    def __post_init__(self) -> None:
        if not 0 <= self.hour <= 23:
            raise ValueError("hour must be from 0 to 23")
