"""Time zones by the names that people type, and moments in the words that they read."""

from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from memory.errors import Refusal


class ScheduleError(Refusal, ValueError):
    """A job, schedule or time zone is refused. The text says why, and how to put it right."""


class ZoneNeeded(ScheduleError):
    """The schedule names a time of day, and nobody has said where."""


def find_zone(name: str) -> ZoneInfo:
    """By its IANA name in any case, or by its city alone."""
    if "/" in name or name == "UTC":
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo(name)
    from difflib import get_close_matches

    # Of two names for one city, the one under a continent comes last and so wins.
    names = sorted(available_timezones() - {"localtime"}, key=lambda zone: (zone.count("/") == 1, zone))
    known = {zone.rpartition("/")[2].lower(): zone for zone in names if not zone.startswith("Etc/")}
    known |= {zone.lower(): zone for zone in names}
    # "EST" and "GMT+2" exist, but one ignores summer time and the other is two hours behind GMT.
    known = {key: zone for key, zone in known.items() if key not in ("est", "mst") and "+" not in key}
    wanted = "_".join(name[:80].lower().split())
    if wanted in known:
        return ZoneInfo(known[wanted])
    nearest = get_close_matches(wanted, known, n=1, cutoff=0.7)
    hint = f"Did you mean {known[nearest[0]]}?" if nearest else "Write one like Europe/Berlin."
    raise ScheduleError(f"There is no time zone {name[:80]!r}. {hint}")


def host_zone() -> str:
    from tzlocal import get_localzone_name

    try:
        return get_localzone_name() or "UTC"
    except (ZoneInfoNotFoundError, ValueError):  # such as a TZ variable that holds a rule, not a name
        return "UTC"


def moment_in_words(moment: float, zone: str) -> str:
    local = datetime.fromtimestamp(moment, find_zone(zone))
    return f"{local:%a} {local.day} {local:%b %Y, %H:%M %Z}"


def iso(moment: float, zone: str) -> str:
    return datetime.fromtimestamp(moment, find_zone(zone)).isoformat(timespec="seconds")


def span_in_words(seconds: float) -> str:
    """The two largest units: "2 hours 5 minutes"."""
    parts = []
    left = int(seconds)
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        count, left = divmod(left, size)
        if count:
            parts.append(f"{count} {unit}{'s' * (count > 1)}")
    return " ".join(parts[:2]) or "0 seconds"
