"""Puts a turn's question to a person, and waits. Both are stored, so the wait survives a restart."""

import time

from msgspec.structs import replace
from sqlalchemy import Connection

from agent.approvals import DENY, ONCE
from bot.gateway.admins import Admins
from bot.gateway.incoming import envelope_of
from bot.gateway.turns import Run
from bot.tasks import Activity, at_most
from memory import inbox, outbox
from memory.chats import questions
from memory.chats.questions import Question

YES = ("yes", "y", "ok", "okay", "approve", "allow")
NO = ("no", "n", "deny")
HOLD_UP_SECONDS = 120  # for which a question may keep other people in its room waiting


class Asker:
    def __init__(self, admins: Admins, activity: Activity, answer_seconds: float) -> None:
        self._admins = admins
        self._activity = activity
        self._answer_seconds = answer_seconds

    async def ask(self, run: Run, question: Question) -> str | None:
        """`None` if nobody answers in time, or nobody could."""
        if not (run.turn.address and run.attended):
            return None
        run.has_waited = True
        await run.stream.take_down()
        question = await run.store.write(self._put, run, question)
        asked_at = question.expires - self._answer_seconds
        async with run.paused():
            while True:
                run.nudged.clear()
                answer = await run.store.write(_answer, run, question, asked_at)
                deadline = await run.store.read(_deadline, run, question, asked_at)
                if answer is not None or time.time() >= deadline:
                    return answer
                run.asking = True
                self._activity.pulse()
                try:
                    await at_most(deadline - time.time(), run.nudged.wait())
                finally:
                    run.asking = False

    def _put(self, db: Connection, run: Run, question: Question) -> Question:
        inbox.clear_stalls(db, run.turn)
        if asked := questions.find(db, run.turn.id, question.key):
            return asked
        question = questions.add(db, run.turn, question, self._answer_seconds)
        buttons = [(label, f"/answer {question.id} {n}") for n, label in enumerate(question.options, 1)]
        message = run.interim_message(question.text, buttons)
        sender = run.access.principal(db, run.turn.scope, question.author or 0).person
        if question.approver and not sender.is_at_least(question.approver):
            outbox.add(db, run.message("That needs an admin's approval, so I have shown it to the admins."))
            self._admins.write(db, replace(message, text=f"For {sender.name}: {question.text}", answers=""))
        else:
            outbox.add(db, replace(message, asks=run.turn.is_from_person))
        return question


def _deadline(db: Connection, run: Run, question: Question, asked_at: float) -> float:
    others = (turn for turn in inbox.in_lane(db, run.turn.lane) if turn.author != run.turn.author)
    if not (waiting := next(others, None)):
        return question.expires
    return min(question.expires, max(asked_at, waiting.received) + HOLD_UP_SECONDS)


def _answer(db: Connection, run: Run, question: Question, asked_at: float) -> str | None:
    """The stored answer, or the sender's next message, which would otherwise wait behind this turn."""
    inbox.clear_stalls(db, run.turn)
    stored = questions.find(db, run.turn.id, question.key)
    if stored and stored.answer is not None:
        return stored.answer
    theirs = (turn for turn in inbox.in_lane(db, run.turn.lane)[1:] if turn.author == run.turn.author)
    if not (turn := next((t for t in theirs if t.kind == inbox.MESSAGE and t.received > asked_at), None)):
        return None
    text = envelope_of(turn).text.strip()
    word = text.lower().rstrip(".!")
    chosen = {str(number): option for number, option in enumerate(question.options, 1)}
    chosen |= {option.lower(): option for option in question.options}
    if question.approver:
        sender = run.access.principal(db, turn.scope, turn.author or 0).person
        if not sender.is_at_least(question.approver):
            return None
        chosen |= dict.fromkeys(YES, ONCE) | dict.fromkeys(NO, DENY)
    answer = chosen.get(word) or (DENY if question.approver else text)
    questions.answer(db, question, answer, turn.author)
    # Any other text refuses an approval and is then read as a message; so is one with a file.
    if word in chosen or not (question.approver or envelope_of(turn).attachments):
        inbox.join(db, turn, run.turn)
    return answer
