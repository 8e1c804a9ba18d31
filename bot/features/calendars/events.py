"""Events, and the requests that the program in `ical.py` answers."""

from msgspec import Struct


class Event(Struct, kw_only=True):
    """One occurrence."""

    uid: str
    title: str
    start: float
    end: float
    all_day: bool = False
    location: str = ""
    notes: str = ""
    occurrence: str = ""  # in a series, its RECURRENCE-ID in ISO form
    busy: bool = True
    has_guests: bool = False
    document: int = 0  # the place of its document in the request
    # Filled in by `Calendars`:
    connection: int = 0
    calendar: str = ""
    url: str = ""  # of its resource; empty if it cannot be changed


class Times(Struct):
    start: float
    end: float
    all_day: bool
    zone: str


class Expand(Struct, tag=True):
    documents: list[bytes]
    start: float
    end: float
    zone: str  # for dates, and for times that name none
    user: str  # invitations that this address has declined are left out


class Expanded(Struct):
    events: list[Event]
    unreadable: int  # how many events or series could not be read
    name: str = ""  # that a feed gives itself


class Create(Struct, tag=True):
    uid: str
    title: str
    location: str
    times: Times
    rule: str  # an RRULE, or empty


class Edit(Struct):
    connection: int
    url: str
    occurrence: str
    times: Times | None  # `None` cancels
    onward: bool = False  # and ends its series there


class Change(Struct, tag=True):
    """Its answer is the new document, which is empty if nothing is left. Repeating it changes nothing."""

    document: bytes
    edit: Edit
