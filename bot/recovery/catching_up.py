"""Tells a database that has gone back in time what was delivered meanwhile, so that nothing is repeated."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace
from sqlalchemy import Connection, select, update

from bot.access import Access
from bot.config import Config
from i18n import english, retold
from memory import inbox, outbox
from memory.inbox import FROM_PEOPLE
from memory.ledger import REPEAT_NOTE, RESTORED, RESTORED_BLINDLY, Ledger, Position, Receipt
from memory.outbox import PENDING, OutboxMessage
from memory.work import jobs
from scheduler import SOURCE, schedules
from scheduler.jobs import occurrence_of
from scheduler.zones import ScheduleError

log = logging.getLogger(__name__)
DONE_BEFORE = "it was dealt with before the database went back to an earlier state"


def catch_up(db: Connection, config: Config, ledger: Ledger, stored: Position, from_a_dump: bool) -> None:
    """`stored` is how far the database had followed the ledger."""
    restored = (config.home / RESTORED).exists()
    header = ledger.header
    assert header
    receipts = list(ledger.receipts_from(stored.receipts))
    forgotten = _settle(db, receipts)

    missed = ledger.erasures()[stored.erasures :]
    if missed and (restored or from_a_dump):  # so the files may have come back too
        from bot.erasure import lasting

        if from_a_dump:
            db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        for erasure in missed:
            lasting.delete_folders(ledger, erasure)

    gaps = [header.unsure_until]  # each is a time before which receipts may be missing
    if (config.home / RESTORED_BLINDLY).exists():
        gaps.append((config.home / RESTORED_BLINDLY).stat().st_mtime)
    elif restored and not stored.home:  # the backup is older than the ledger
        gaps.append(header.created)
    if (segments := ledger.segments()) and segments[0][0] > stored.receipts:
        gaps.append(segments[0][1].stat().st_mtime)
    if from_a_dump and not receipts:  # the home may have been restored with it
        gaps.append(time.time())
    if restored or len(gaps) > 1 or forgotten or missed:
        _mark_possible_repeats(db, max(gaps))
        ledger.write_header(replace(header, went_back=time.time(), unsure_until=max(gaps)))
    if forgotten:
        _tell_admins(db, config, forgotten)


def _settle(db: Connection, receipts: Sequence[Receipt]) -> int:
    """End the work that has a receipt. Returns how many answered messages the database had never seen."""
    delivered = {receipt.message for receipt in receipts}
    for message_id, key in db.execute(select(outbox.outbox.c.id, outbox.outbox.c.key).where(PENDING)).all():
        if key in delivered:
            ending = {"state": "sent", "text": "", "in_flight_since": None, "finished": time.time()}
            db.execute(update(outbox.outbox).where(outbox.outbox.c.id == message_id), ending)
    # A receipt is written before its commit, so a crash may have undone the joining that it tells of.
    answered = {(receipt.source, receipt.source_id) for receipt in receipts}
    receipts = [receipt for receipt in receipts if not receipt.joined or receipt.joined in answered]
    done = {(receipt.source, receipt.source_id) for receipt in receipts}
    for turn in inbox.unfinished(db):
        if (turn.source, turn.source_id) in done:
            inbox.finish(db, turn, "done", DONE_BEFORE)
    forgotten = 0
    for receipt in receipts:
        if receipt.source == SOURCE:
            _pass_occurrence(db, receipt)
        elif receipt.kind in FROM_PEOPLE and not inbox.seen(db, receipt.source, receipt.source_id):
            inbox.ignore(db, receipt.source, receipt.source_id, receipt.source, DONE_BEFORE)
            forgotten += 1
    return forgotten


def _pass_occurrence(db: Connection, receipt: Receipt) -> None:
    """Move a job on, past a run whose result has arrived."""
    if not (occurrence := occurrence_of(receipt.source_id)):
        return
    job_id, due = occurrence
    job = jobs.get(db, job_id)
    if job and job.scope == receipt.scope and job.next_run and round(job.next_run) <= due <= time.time() + 1:
        with suppress(ScheduleError):  # the scheduler will report it
            following = schedules.stored(job.schedule, job.zone).after(due + 0.5, job.next_run)
            jobs.advance(db, job, following)
            jobs.add_run(db, job, due, outcome="ok")


def _mark_possible_repeats(db: Connection, before: float) -> None:
    queued = outbox.outbox
    unmarked = (queued.c.text != "", ~queued.c.text.endswith(REPEAT_NOTE))
    waiting = update(queued).where(PENDING, queued.c.created < before, *unmarked)
    db.execute(waiting.values(text=queued.c.text + f"\n\n{REPEAT_NOTE}"))


def _tell_admins(db: Connection, config: Config, forgotten: int) -> None:
    text = english(
        "My database went back to an earlier state. I no longer know of {forgotten:,} message(s) "
        "that I had answered, nor of the reminders or facts that came of them. I will not answer "
        "them again.",
        forgotten=forgotten,
    )
    log.warning("%s", text)
    access = Access.of(config)
    for chats in access.admins(db):
        with access.speaking_to(db, chats[0]):
            outbox.add(db, OutboxMessage(address=chats[0], text=retold(text), bulk=True))
