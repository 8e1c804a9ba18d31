"""Shows the model the lines of a room that were not addressed to it."""

from datetime import datetime

from adapters.envelope import Envelope
from agent.conversation import Conversation
from memory import rooms
from memory.people import Person
from memory.transcripts import Entry

HEADING = "Said in the room since your last turn there:"
CUT = f"[Only the last {rooms.LINES_KEPT} lines are here. The tool read_room reads further back.]"


async def add_overheard(conversation: Conversation, envelope: Envelope, entry: Entry) -> None:
    """Those that the model has not been shown in this epoch."""
    context = conversation.context
    shown = [e.time for e in conversation.history if e.role == "user" and e.id > conversation.epoch.after]
    after = max([*shown, context.audience.since])
    latest = await context.store.read(rooms.overheard, conversation.session.scope, str(envelope.address))
    if lines := [line for line in latest if after <= line.time <= envelope.time]:
        is_cut = len(latest) == rooms.LINES_KEPT and latest[0].time >= after
        said = (as_line(context.person, line.time, line.sender, line.text) for line in lines)
        entry.detail.notes = "\n".join([HEADING, *([CUT] if is_cut else []), *said])
        entry.made_from((line.source for line in lines), "notes")


def as_line(reader: Person, when: float, sender: str, text: str) -> str:
    """On one line, so that nobody's text can pass for another's."""
    return (
        f"[{datetime.fromtimestamp(when, reader.zone):%a %Y-%m-%d %H:%M}] {sender}: {' '.join(text.split())}"
    )
