"""The times in tasks. This shares no code with the scheduler, whose reading of times it checks.

A time is `in 20m`, or days and an hour: `today 21:00`, `tomorrow 08:00`, `+2d 09:00`, `fri 18:00`,
`03-14 09:00`, `every day 21:00`, `every mon,tue 07:30`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

RUNS_COMPARED = 8
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
SLACK = timedelta(seconds=61)  # a model is told the time in whole minutes
HOUR = 10
# From 11 hours behind UTC to 12 ahead. None has summer time.
ZONES = (
    *("Pacific/Pago_Pago", "Pacific/Honolulu", "Pacific/Gambier", "Pacific/Pitcairn", "America/Phoenix"),
    *("America/Costa_Rica", "America/Panama", "America/La_Paz", "America/Sao_Paulo", "America/Noronha"),
    *("Atlantic/Cape_Verde", "Africa/Abidjan", "Africa/Lagos", "Africa/Johannesburg", "Africa/Nairobi"),
    *("Asia/Dubai", "Asia/Karachi", "Asia/Dhaka", "Asia/Bangkok", "Asia/Shanghai", "Asia/Tokyo"),
    *("Australia/Brisbane", "Pacific/Noumea", "Pacific/Fiji"),
)


def morning_zone() -> ZoneInfo:
    """Where it is now past ten in the morning, so that "tonight" and "at 3" mean the same in every run."""
    return ZoneInfo(ZONES[(HOUR - datetime.now(UTC).hour + 11) % 24])


@dataclass(frozen=True)
class When:
    text: str

    @property
    def repeats(self) -> bool:
        return self.text.startswith("every ")

    def fits(self, runs: Sequence[datetime], began: datetime, ended: datetime) -> bool:
        """`runs` are a reminder's next ones. It was asked for between `began` and `ended`."""
        if self.text.startswith("in "):
            delay = timedelta(minutes=int(self.text[3:-1]))
            return len(runs) == 1 and began + delay - SLACK <= runs[0] <= ended + delay + SLACK
        runs = list(runs[:RUNS_COMPARED])
        due = self._moments(began)
        if self.repeats:
            return runs == due
        # On a Friday, "Friday" may mean today or next week.
        allowed = due[:2] if due[0].date() == began.date() else due[:1]
        return len(runs) == 1 and runs[0] in allowed

    def schedule(self, now: datetime) -> str:
        """As the scheduler stores it. A weekday is never today."""
        days = self.text.split()[-2]
        due = self._moments(now)
        if self.repeats:
            return f"{due[0].minute} {due[0].hour} * * {'*' if days == 'day' else days}"
        return next(moment for moment in due if days == "today" or moment.date() > now.date()).isoformat()

    def _moments(self, now: datetime) -> list[datetime]:
        *_, days, hour = self.text.split()
        named = set(days.split(","))
        today = datetime.combine(now.date(), time.fromisoformat(hour), now.tzinfo)
        due = []
        for ahead in range(367 if "-" in days else 7 * RUNS_COMPARED + 1):
            moment = today + timedelta(ahead)
            near = {0: "today", 1: "tomorrow"}.get(ahead, f"+{ahead}d")
            if moment > now and named & {"day", near, WEEKDAYS[moment.weekday()], f"{moment:%m-%d}"}:
                due.append(moment)
        return due[:RUNS_COMPARED]
