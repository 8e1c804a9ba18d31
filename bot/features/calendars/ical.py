"""The program that reads and writes iCalendar. It runs as a child, since a rule can take for ever."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from datetime import UTC, date, datetime, time, timedelta
from typing import cast
from zoneinfo import ZoneInfo

import icalendar
import msgspec
import recurring_ical_events
from icalendar import Calendar, Component

from agent.parser_loop import serve
from bot.features.calendars.events import Change, Create, Event, Expand, Expanded, Times
from memory import text_files

MOST_MEMORY_MB = 1024
MOST_EVENTS = 20_000
FOLD = re.compile(rb"\r?\n[ \t]")
VEVENT = re.compile(r"^BEGIN:VEVENT\s*$(?:\n(?!END:VEVENT).*)*\nEND:VEVENT.*\n?", re.M | re.I)
NAME = re.compile(rb"^X-WR-CALNAME[^:]*:(.*)", re.M)
DAYS = re.compile(r"^DT(?:START|END)\b.*:(\d{8})", re.M | re.I)
REPEATS = ("RRULE", "RDATE", "RECURRENCE-ID")
OPEN_ENDED = re.compile(rf"^(?:{'|'.join(REPEATS)}|DURATION)\b", re.M | re.I)


def expand(request: Expand) -> Expanded:
    zone = ZoneInfo(request.zone)
    window = datetime.fromtimestamp(request.start, zone), datetime.fromtimestamp(request.end, zone)
    named = NAME.search(FOLD.sub(b"", b"".join(request.documents[:1])[:5000]))
    found = Expanded(
        [], 0, " ".join(re.findall(r"\w+", named[1].decode(errors="replace")))[:40] if named else ""
    )
    for place, document in enumerate(request.documents):
        for series in _series(document, *window):
            try:
                events = list(_occurrences(series, window, request.user, place)) if series else None
            except Exception:  # the libraries raise many kinds, and one bad event must not hide the rest
                events = None
            found.events += events or []
            found.unreadable += events is None
            if len(found.events) > MOST_EVENTS:
                raise OverflowError
    return found


def _series(document: bytes, start: datetime, end: datetime) -> Iterator[Calendar | None]:
    """A calendar for each UID, and `None` for what cannot be parsed."""
    text = text_files.decode(FOLD.sub(b"", document), "replace")
    icalendar.use_zoneinfo()  # forgets the zones that the last document defined
    header = Calendar.from_ical(VEVENT.sub("", text).strip())
    first, last = f"{start - timedelta(2):%Y%m%d}", f"{end + timedelta(2):%Y%m%d}"
    by_uid: dict[object, Calendar] = defaultdict(lambda: Calendar(header))
    for place, block in enumerate(VEVENT.findall(text)):
        days = DAYS.findall(block)
        if days and (max(days) < first or min(days) > last) and not OPEN_ENDED.search(block):
            continue  # most of a feed is long past, and parsing is slow
        try:
            event = icalendar.Event.from_ical(block)
            by_uid[event.setdefault("UID", f"unnamed-{place}")].add_component(event)
        except ValueError:
            yield None
    yield from by_uid.values()


def _occurrences(
    series: Calendar, window: tuple[datetime, datetime], user: str, place: int
) -> Iterator[Event]:
    repeats = any(name in event for event in series.subcomponents for name in REPEATS)
    for event in recurring_ical_events.of(series).between(*window):
        guests = event.attendees
        declined = (one for one in guests if one.params.get("PARTSTAT") == "DECLINED")
        if event.get("STATUS") == "CANCELLED" or any(one.email.lower() == user.lower() for one in declined):
            continue
        yield Event(
            uid=str(event["UID"]),
            title=_line(event, "SUMMARY"),
            start=_aware(event.start, window[0]).timestamp(),
            end=_aware(event.end, window[0]).timestamp(),
            all_day=not isinstance(event.start, datetime),
            location=_line(event, "LOCATION"),
            notes=_line(event, "DESCRIPTION"),
            occurrence=_occurrence_of(event).isoformat() if repeats else "",
            busy=event.get("TRANSP") != "TRANSPARENT",
            has_guests=bool(guests),
            document=place,
        )


def _occurrence_of(event: Component) -> date:
    return cast(date, event.decoded("RECURRENCE-ID"))


def _line(event: Component, name: str) -> str:
    text = " ".join(str(event.get(name, "")).split())
    return text if len(text) <= 300 else f"{text[:299]}…"


def _aware(moment: date, local: datetime) -> datetime:
    moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    return moment if moment.tzinfo else moment.replace(tzinfo=local.tzinfo)


def create(request: Create) -> bytes:
    event = icalendar.Event(UID=request.uid)
    event.add("SUMMARY", request.title)
    if request.location:
        event.add("LOCATION", request.location)
    if request.rule:
        event.add("RRULE", icalendar.vRecur.from_ical(request.rule))
    _set_times(event, request.times)
    if request.times.all_day and event.duration.days == 1:  # a birthday leaves the day free
        event.add("TRANSP", "TRANSPARENT")
    calendar = Calendar(VERSION="2.0", PRODID="-//Mynah//EN")
    calendar.add_component(event)
    return _written(calendar)


def change(request: Change) -> bytes:
    icalendar.use_zoneinfo()
    calendar, edit = Calendar.from_ical(request.document), request.edit
    master = next((event for event in calendar.events if "RECURRENCE-ID" not in event), None)
    chosen = [master] if master else []
    if edit.occurrence:
        which = (datetime if "T" in edit.occurrence else date).fromisoformat(edit.occurrence)
        if master and isinstance(which, datetime) and isinstance(master.start, datetime) and which.tzinfo:
            which = which.astimezone(master.start.tzinfo)
        is_meant = operator.ge if edit.onward else operator.eq
        chosen = [
            one for one in calendar.events if one is not master and is_meant(_occurrence_of(one), which)
        ]
        if master and edit.times and not chosen:
            calendar.add_component(_override(master, which))
            chosen = calendar.events[-1:]
        elif master and edit.onward and which <= master.start:
            chosen = calendar.events
        elif master and not edit.times:
            (_end_before if edit.onward else _leave_out)(master, which)
    for event in chosen:
        if edit.times:
            _set_times(event, edit.times)
        else:
            calendar.subcomponents = [one for one in calendar.subcomponents if one is not event]
    return _written(calendar) if calendar.events else b""


def _leave_out(master: icalendar.Event, which: date) -> None:
    if which not in master.exdates:
        master.add("EXDATE", which)
        _revise(master)


def _end_before(master: icalendar.Event, which: date) -> None:
    last = which - (timedelta(seconds=1) if isinstance(which, datetime) else timedelta(1))
    last = last.astimezone(UTC) if isinstance(last, datetime) and last.tzinfo else last
    for rule in (rule for rule in master.rrules if rule.get("UNTIL") != [last]):
        rule.pop("COUNT", None)
        rule["UNTIL"] = [last]
        _revise(master)
    for start, _ in master.rdates:
        if start >= which:
            _leave_out(master, start)


def _override(master: icalendar.Event, which: date) -> icalendar.Event:
    event = deepcopy(master)
    for name in ("RRULE", "RDATE", "EXDATE", "EXRULE"):
        event.pop(name, None)
    event.add("RECURRENCE-ID", which)
    return event


def _set_times(event: icalendar.Event, times: Times) -> None:
    zone = ZoneInfo(times.zone)
    moments = [datetime.fromtimestamp(moment, zone) for moment in (times.start, times.end)]
    start, end = (moment.date() if times.all_day else moment for moment in moments)
    if (start, end) != (event.DTSTART, event.DTEND):
        event.pop("DURATION", None)
        event.DTSTART, event.DTEND = start, end
        _revise(event)


def _revise(event: icalendar.Event) -> None:
    event["SEQUENCE"] = event.get("SEQUENCE", 0) + 1 if "DTSTAMP" in event else 0
    event.DTSTAMP = event.LAST_MODIFIED = datetime.now(UTC)


def _written(calendar: Calendar) -> bytes:
    year = datetime.now(UTC).year
    calendar.add_missing_timezones(date(year - 1, 1, 1), date(year + 20, 1, 1))
    return bytes(calendar.to_ical())


def _answer(encoded: bytes) -> bytes:
    """Empty if the input cannot be read."""
    request = msgspec.msgpack.decode(encoded, type=Expand | Create | Change)
    try:
        if isinstance(request, Expand):
            return msgspec.msgpack.encode(expand(request))
        return msgspec.msgpack.encode(create(request) if isinstance(request, Create) else change(request))
    except (ValueError, KeyError, TypeError, OverflowError):
        return b""


if __name__ == "__main__":
    serve(_answer, MOST_MEMORY_MB)
