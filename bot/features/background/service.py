"""Reports on background work, passes messages on to it, and stops it."""

import time
from collections import Counter

from sqlalchemy import Connection

from agent.agent import Notes
from agent.context import TurnContext
from agent.models.tokens import clip
from agent.prompt import fenced
from bot.errors import UserError
from bot.gateway.asking import option_in
from bot.gateway.incoming import MESSAGE, PASSED_ON
from i18n import english
from memory import inbox, lanes, sessions, transcripts
from memory.chats import questions
from memory.inbox import Turn
from scheduler.zones import span_in_words

EXCERPT = 100  # tokens of a request, or of what the model last wrote about it
HINT = (
    "Its result comes by itself: do not do it again. Only if this message changes it, call "
    "use_tool(steer_work, {number}); to end it, use_tool(stop_work, {number})."
)


def progress(db: Connection, context: TurnContext) -> Notes:
    """A guest is told only of their own work."""
    is_member = context.person.is_at_least("member")
    works = [work for work in context.background if is_member or work.author in context.person.scopes]
    reports = [report for work in works if (report := _report(db, work))]
    return Notes(
        "\n".join([*(report.text for report in reports), HINT]) if reports else "",
        [source for report in reports for source in report.sources],
        untrusted=any(report.untrusted for report in reports),
    )


def _report(db: Connection, work: Turn) -> Notes | None:
    session = sessions.find_current(db, work.scope, lanes.run(work.lane, work.id))
    if not session or not (entries := transcripts.after(db, session.id)):
        return None
    request = entries[0]
    calls = Counter(call.name for entry in entries for call in entry.detail.tool_calls)
    lines = [
        f"Background work {work.id}, for {request.sender}: {clip(request.text, EXCERPT)}",
        f"It has run for {span_in_words(max(round(time.time() - work.received), 1))}. Its calls so far: "
        + ", ".join(f"{name[:60]} ({count})" for name, count in calls.items()),
    ]
    if questions.open_in(db, work.id):
        lines.append("It waits for an answer to its question in this chat.")
    said = [entry for entry in entries if entry.role == "assistant" and entry.text][-1:]
    untrusted = bool(said) and any(entry.detail.untrusted or entry.detail.outside for entry in entries)
    for entry in said:
        words = clip(entry.text, EXCERPT)
        lines.append(f"It last wrote: {fenced('untrusted', words) if untrusted else words}")
    sources = [entry.source for entry in (request, *said)]
    return Notes("\n".join(lines), sources, untrusted=untrusted or request.detail.outside)


def pass_on(db: Connection, context: TurnContext, number: int) -> None:
    """The sender's message itself goes to their work, so that no model can put words in their mouth."""
    work = _own(db, context, number)
    turn = context.turn
    place = {"lane": work.lane, "scope": work.scope, "address": work.address, "author": work.author}
    key = f"{turn.id}:{work.id}"
    inbox.add(
        db, PASSED_ON.turn(MESSAGE.payload_of(turn), source=turn.source, source_id=f"passed:{key}", **place)
    )


def stop(db: Connection, context: TurnContext, number: int) -> None:
    for turn in inbox.in_lane(db, _own(db, context, number).lane):
        inbox.stop(db, turn, english("its sender asked for that"))


def answered_by(db: Connection, context: TurnContext, text: str) -> Turn | None:
    """The work whose question this message answers. Nothing else may have been said since it asked."""
    last_said = max((entry.time for entry in context.history if entry.role == "assistant"), default=0)
    for work in context.background:
        question = questions.open_in(db, work.id) if work.author == context.turn.author else None
        if not question or not last_said < question.asked < context.turn.received:
            continue
        if not question.approver or (
            context.person.is_at_least(question.approver) and option_in(question, text)
        ):
            return work
    return None


def _own(db: Connection, context: TurnContext, number: int) -> Turn:
    works = [work for work in inbox.in_background(db, context.turn.address) if work.is_from_person]
    own = [work for work in works if work.author == context.turn.author]
    if not (context.request and own):
        raise UserError("The sender has no background work in this chat now.")
    if not (chosen := [work for work in own if work.id == number] if number else own) or len(chosen) > 1:
        raise UserError(f"Give one of the sender's numbers: {', '.join(str(work.id) for work in own)}.")
    return chosen[0]
