"""The times in tasks. This shares no code with the scheduler, whose reading of times it checks.

A time is `in 20m`, or days and an hour: `tomorrow 08:00`, `+2d 06:00-11:59`, `fri 18:00`, `03-14 09:00`,
`every day 21:00`, `every mon,tue 07:30`, `every 01 09:00` (the first of each month).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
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
        earliest, latest = self._hours
        runs = runs[:RUNS_COMPARED]
        if not all(earliest <= run.time().replace(second=0, microsecond=0) <= latest for run in runs):
            return False
        days = [run.date() for run in runs]
        due = self._days(began)
        if self.repeats:
            return days == due
        # On a Friday, "Friday" may mean today or next week.
        return days == due[:1] or (due[0] == began.date() and days == due[1:2] and bool(days))

    def schedule(self, now: datetime) -> str:
        """As the scheduler stores it. A weekday is never today."""
        days = self.text.split()[-2]
        hour = self._hours[0]
        if self.repeats:
            return f"{hour.minute} {hour.hour} * * {'*' if days == 'day' else days}"
        day = next(day for day in self._days(now) if days == "today" or day > now.date())
        return datetime.combine(day, hour, now.tzinfo).isoformat()

    @property
    def _hours(self) -> tuple[time, time]:
        hours = [time.fromisoformat(hour) for hour in self.text.split()[-1].split("-")]
        return hours[0], hours[-1]

    def _days(self, now: datetime) -> list[date]:
        named = set(self.text.split()[-2].split(","))

        def is_named(day: date) -> bool:
            ahead = (day - now.date()).days
            near = {0: "today", 1: "tomorrow"}.get(ahead)
            return bool(
                named & {"day", near, f"+{ahead}d", WEEKDAYS[day.weekday()], f"{day:%d}", f"{day:%m-%d}"}
            )

        days = (now.date() + timedelta(ahead) for ahead in range(self._hours[1] <= now.time(), 800))
        return list(islice(filter(is_named, days), RUNS_COMPARED))
