"""Puts a turn's question to a person, and waits. Both are stored, so the wait survives a restart."""

import asyncio
import time
from contextlib import suppress

from sqlalchemy import Connection

from agent.approvals import DENY, ONCE
from bot.gateway.intake import envelope_of
from bot.gateway.turns import Run
from memory import inbox, outbox, questions
from memory.questions import Question

YES = ("yes", "y", "ok", "okay", "approve", "allow")
NO = ("no", "n", "deny")
HOLD_UP_SECONDS = 120  # for which a question may keep other people in its room waiting


async def ask(run: Run, question: Question) -> str | None:
    if not run.turn.address or run.app.unattended(run.turn):
        return None
    run.has_waited = True
    await run.stream.take_down()
    question = await run.app.store.write(_put, run, question)
    async with run.paused():
        try:
            while True:
                run.nudged.clear()
                answer = await run.app.store.write(_answer, run, question)
                deadline = await run.app.store.read(_deadline, run, question)
                if answer is not None or time.time() >= deadline:
                    return answer
                run.asking = True
                run.app.activity.pulse()
                with suppress(TimeoutError):
                    async with asyncio.timeout(deadline - time.time()):
                        await run.nudged.wait()
                run.asking = False
        finally:
            run.asking = False


def _deadline(db: Connection, run: Run, question: Question) -> float:
    others = (turn for turn in inbox.in_lane(db, run.turn.lane) if turn.author != run.turn.author)
    if not (waiting := next(others, None)):
        return question.expires
    asked_at = question.expires - run.app.agent.config.answer_seconds
    return min(question.expires, max(asked_at, waiting.received) + HOLD_UP_SECONDS)


def _put(db: Connection, run: Run, question: Question) -> Question:
    inbox.change(db, run.turn, deaths=0)  # a restart during the wait is not this turn's fault
    if asked := questions.find(db, run.turn.id, question.key):
        return asked
    question = questions.add(db, run.turn, question, run.app.agent.config.answer_seconds)
    buttons = [(label, f"/answer {question.id} {number}") for number, label in enumerate(question.options, 1)]
    letter = run.interim_letter(question.text, buttons)
    sender = run.app.access.standing(db, run.turn.scope, question.author or 0).person
    if question.approver and not sender.is_at_least(question.approver):
        outbox.add(db, run.letter("That needs an admin's approval, so I have shown it to the admins."))
        letter.text, letter.answers = f"For {sender.name}: {question.text}", ""
        run.app.write_to_admins(db, letter)
    else:
        outbox.add(db, letter)
    return question


def _answer(db: Connection, run: Run, question: Question) -> str | None:
    """The stored answer, or the sender's next message, which would otherwise wait behind this turn."""
    inbox.change(db, run.turn, deaths=0)
    stored = questions.find(db, run.turn.id, question.key)
    if stored and stored.answer is not None:
        return stored.answer
    asked_at = question.expires - run.app.agent.config.answer_seconds
    theirs = (turn for turn in inbox.in_lane(db, run.turn.lane)[1:] if turn.author == run.turn.author)
    if not (turn := next((t for t in theirs if t.kind == "message" and t.received > asked_at), None)):
        return None
    text = envelope_of(turn).text.strip()
    word = text.lower().rstrip(".!")
    chosen = {str(number): option for number, option in enumerate(question.options, 1)}
    chosen |= {option.lower(): option for option in question.options}
    if question.approver:
        sender = run.app.access.standing(db, turn.scope, turn.author or 0).person
        if not sender.is_at_least(question.approver):
            return None
        chosen |= dict.fromkeys(YES, ONCE) | dict.fromkeys(NO, DENY)
    answer = chosen.get(word) or (DENY if question.approver else text)
    questions.answer(db, question, answer, turn.author)
    # Any other text refuses an approval and is then read as a message; so is one with a file.
    if word in chosen or not (question.approver or envelope_of(turn).attachments):
        inbox.join(db, turn, run.turn)
    return answer
