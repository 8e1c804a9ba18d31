"""Explains what became of recent messages, and what to do about it. It never shows what they said."""

import re
import time
from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Row

from bot.access import Access
from i18n import retold, tr, tr_noop
from memory import people
from memory.reasons import Reason
from memory.reports import outcomes
from memory.work import housekeeping

NOT_SERVING = tr_noop("`mynah serve` is not running")
NOTHING = tr_noop("No such message has reached Mynah.")
IN_GROUPS = tr_noop(
    "In a group, the platform may keep messages from the bot: `mynah doctor` checks its permissions."
)


class Explanation(Struct):
    turn: int
    time: float
    address: str
    sender: str  # empty for an ignored message, of which only the chat is kept
    state: str  # ignored, queued, running, joined, stopped, failed, silent, undelivered or delivered
    explanation: str


def explain(
    db: Connection,
    access: Access,
    faults: Mapping[str, str] | None,
    wanted: str,
    limit: int,
    excluding: int = 0,
) -> list[Explanation]:
    """Newest first. `faults` has each channel's, and is `None` if nothing serves."""
    rows = outcomes.latest(db, _filter(db, access, wanted.strip()), limit, excluding)
    return [
        Explanation(
            row.id, row.received, row.address, row.name or "", *_state_and_explanation(db, row, faults)
        )
        for row in rows
    ]


def obstacles(faults: Mapping[str, str] | None) -> list[str]:
    """Why a message might not have arrived."""
    if faults is None:
        return [tr("{cause}, so nothing is received.", cause=tr(NOT_SERVING))]
    return [
        tr("{name} is not receiving: {fault}", name=name, fault=retold(fault))
        for name, fault in faults.items()
        if fault
    ]


def _filter(db: Connection, access: Access, wanted: str) -> ColumnElement[bool] | None:
    if not wanted:
        return None
    if number := re.fullmatch(r"#?([0-9]{1,15})", wanted):
        return outcomes.numbered(int(number[1]))
    if wanted.lower() in (*access.channels, "terminal", "web", "api"):
        return outcomes.on(wanted.lower())
    channel, _, name = wanted.partition(":")
    if name and not people.find(db, channel, name):  # a room, or a stranger's chat
        return outcomes.at([wanted])
    accounts = access.find_person(db, wanted).accounts
    return outcomes.at([a.address for a in accounts] + [wanted], [a.scope for a in accounts])


def _state_and_explanation(
    db: Connection, row: Row[Any], faults: Mapping[str, str] | None
) -> tuple[str, str]:
    channel = row.address.partition(":")[0]
    reason = retold(row.reason).rstrip(".。")
    stalled = tr(NOT_SERVING) if faults is None and channel != "terminal" else ""
    if row.state == "ignored":
        ignored = tr("Ignored, because {reason}.", reason=reason)
        return "ignored", f"{ignored} {retold(Reason.advice_for(row.reason.rstrip('.')))}".strip()
    if row.finished is None:
        if stalled:
            return "queued", tr("It is kept, and waits: {stalled}.", stalled=stalled)
        if ahead := outcomes.ahead_of(db, row.id, row.lane):
            return "queued", tr("It waits behind turn {ahead} of the same chat.", ahead=ahead)
        if row.waiting_since:
            return "queued", tr("It waits for a model or another service that is down, and is tried again.")
        if row.state == "queued":
            return "queued", tr("It waits for a free slot, or for its sender's limit of messages a minute.")
        if outcomes.is_asking(db, row.id):
            return "running", tr("Mynah asked a question, and waits for the answer.")
        return "running", tr("It is being answered.")
    if row.state == "joined":
        return "joined", tr("It came during another turn, and became {reason}.", reason=reason)
    if row.state == "stopped":
        return "stopped", tr("Stopped: {reason}.", reason=reason or tr("it was cancelled"))
    failed = row.state in ("failed", "parked")
    start = (
        tr("Failed: {reason}.", reason=reason or tr("the request was refused")) if failed else tr("Answered.")
    )
    replies = outcomes.replies(db, row.id)
    if refused := next((reply for reply in replies if reply.state == "undeliverable"), None):
        state, end = (
            "undelivered",
            tr("The platform refused the reply: {reason}.", reason=retold(refused.reason).rstrip(".。")),
        )
    elif any(reply.state == "pending" for reply in replies):
        held = next((reply.reason or reply.outage for reply in replies if reply.state == "pending"), "")
        cause = stalled or retold(held or (faults or {}).get(channel, "")) or tr("it is being tried")
        state, end = (
            "undelivered",
            tr("The reply is kept, and not yet sent: {cause}.", cause=cause.rstrip(".")),
        )
    elif replies:
        state, end = "delivered", tr("The sender was told.") if failed else tr("The reply was delivered.")
    elif time.time() - row.finished > housekeeping.SENT_KEPT:
        state, end = "silent", tr("It is too old for its delivery to be on record.")
    else:
        state, end = "silent", tr("There was nothing to send.")
    return "failed" if failed else state, f"{start} {end}"
