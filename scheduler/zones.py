"""Time zones by the names that people type, and moments in the words that they read."""

from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from i18n import tr
from i18n.formats import amount_in_words, day_in_words
from memory.errors import Refusal


class ScheduleError(Refusal, ValueError):
    """A job, schedule or time zone is refused. The text says why, and how to put it right."""


class ZoneNeeded(ScheduleError):
    """The schedule names a time of day, and nobody has said where."""


def find_zone(name: str) -> ZoneInfo:
    """By its IANA name in any case, its city or country in any of Mynah's languages, or its offset."""
    if "/" in name or name == "UTC":
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo(name)
    from scheduler import zone_names

    if zone := zone_names.find(name[:80]):
        return ZoneInfo(zone)
    nearest = zone_names.nearest(name[:80])
    hint = (
        tr("Did you mean {nearest}?", nearest=nearest)
        if nearest
        else tr("Write one like Europe/Berlin, New York or UTC+8.")
    )
    raise ScheduleError(tr("There is no time zone {name!r}. {hint}", name=name[:80], hint=hint))


def known_zone(zone: str) -> str:
    if not zone:
        raise ZoneNeeded(tr("I do not know your time zone yet."))
    return zone


def zone_in_words(zone: str) -> str:
    """IANA's names for offsets have the sign reversed: Etc/GMT-8 is UTC+8."""
    offset = zone.removeprefix("Etc/GMT")
    return f"UTC{-int(offset):+}" if offset[:1] in ("+", "-") else zone


def host_zone() -> str:
    from tzlocal import get_localzone_name

    try:
        return get_localzone_name() or "UTC"
    except (ZoneInfoNotFoundError, ValueError):  # such as a TZ variable that holds a rule, not a name
        return "UTC"


def moment_in_words(moment: float, zone: str) -> str:
    local = datetime.fromtimestamp(moment, find_zone(zone))
    day = day_in_words(local, "{0:%a} {0.day} {0:%b %Y},", "yMMMEd")
    return f"{day} {local:%H:%M %Z}"


def iso(moment: float, zone: str) -> str:
    return datetime.fromtimestamp(moment, find_zone(zone)).isoformat(timespec="seconds")


def span_in_words(seconds: float) -> str:
    """The two largest units: "2 hours 5 minutes"."""
    parts = []
    left = int(seconds)
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        count, left = divmod(left, size)
        if count:
            parts.append(amount_in_words(count, unit))
    return " ".join(parts[:2]) or amount_in_words(0, "second")
