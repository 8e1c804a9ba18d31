"""Puts a turn's question to a person, and waits. Both are stored, so the wait survives a restart."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.approvals import DENY, ONCE
from bot.gateway.admins import Admins
from bot.gateway.channels import Channels
from bot.gateway.incoming import SPOKEN, CommandRules, envelope_of, parse_command
from bot.gateway.turns import Run
from bot.tasks import Activity, at_most
from i18n import english, retold, tr, tr_noop
from i18n.answers import bare, yes_or_no
from memory import inbox, lanes, outbox
from memory.chats import questions
from memory.chats.questions import Question
from memory.inbox import Superseded, Turn
from memory.people import Person
from memory.transcripts import Entry

EXPIRED = tr_noop("No answer came in time.")
HOLD_UP_SECONDS = 120  # for which a question may keep other people in its room waiting


@dataclass
class Asker:
    _admins: Admins
    _channels: Channels
    _commands: Mapping[str, CommandRules]
    _activity: Activity
    _answer_seconds: float

    async def ask(self, run: Run, question: Question, history: Sequence[Entry] = ()) -> str | None:
        """`None` if nobody answers in time, or nobody could. What the model has written is sent first."""
        if not (run.turn.address and run.attended):
            return None
        run.has_waited = True
        await run.send_so_far(history)
        question = await run.store.write(self._put, run, question)
        async with run.paused():
            while True:
                run.nudged.clear()
                if not (found := await run.store.write(self._look, run, question)):
                    raise Superseded
                answer, patience = found
                if not patience:
                    return answer
                run.asking = True
                self._activity.pulse()
                try:
                    await at_most(patience, run.nudged.wait())
                finally:
                    run.asking = False

    def _put(self, db: Connection, run: Run, question: Question) -> Question:
        inbox.clear_stalls(db, run.turn)
        if asked := questions.find(db, run.turn.id, question.key):
            return asked
        runner = self._channels.serving(run.turn.address)
        patience = max(self._answer_seconds, runner.channel.answer_seconds if runner else 0)
        question = questions.add(db, run.turn, question, patience)
        buttons = [(label, f"/answer {question.id} {n}") for n, label in enumerate(question.options, 1)]
        message = run.interim_message(question.text, buttons)
        message.question = question.id if buttons else None
        sender = _person(db, run, run.turn)
        if question.approver and not sender.is_at_least(question.approver):
            outbox.add(
                db, run.message(tr("That needs an admin's approval, so I have shown it to the admins."))
            )
            text = english("For {name}: {question}", name=sender.name, question=question.text)
            self._admins.write(db, replace(message, text=text, answers=""))
        else:
            asking, newline, shown = question.text.partition("\n")
            text = f"{retold(asking)}{newline}{shown}" if question.approver else question.text
            buttons = [(retold(label), command) for label, command in buttons]
            outbox.add(db, replace(message, text=text, buttons=buttons, asks=run.turn.is_from_person))
        return question

    def _look(self, db: Connection, run: Run, question: Question) -> tuple[str | None, float] | None:
        """The answer, and how long to wait for one; `None` if the turn is stopped.

        What people write meanwhile is queued behind this turn, so it is looked at here.
        """
        inbox.clear_stalls(db, run.turn)
        stored = questions.get(db, question.id)
        if stored and stored.answer is not None:
            return stored.answer, 0
        behind = [turn for turn in inbox.in_lane(db, run.turn.lane) if turn.id != run.turn.id]
        for turn in behind:
            if self._ends_the_wait(db, run, turn):
                inbox.stop(db, run.turn, english("a command changed its session"))
                return None
            if (answer := _typed_answer(db, run, question, turn)) is not None:
                return answer, 0
            if question.approver and (command := self._command_of(turn)) and command.overtakes:
                inbox.move(db, turn, lanes.immediate(turn.address))
        if (patience := _deadline(question, behind) - time.time()) > 0:
            return None, patience
        questions.expire(db, question)
        outbox.close_questions(db, run.turn.id, tr(EXPIRED), question.id)
        return None, 0

    def _ends_the_wait(self, db: Connection, run: Run, turn: Turn) -> bool:
        """A command such as `/new`, from somebody who could also `/stop` this turn."""
        if not ((command := self._command_of(turn)) and command.in_order):
            return False
        return turn.author == run.turn.author or _person(db, run, turn).is_at_least("admin")

    def _command_of(self, turn: Turn) -> CommandRules | None:
        is_command = turn.kind == inbox.COMMAND
        return self._commands.get(parse_command(envelope_of(turn).text)[0]) if is_command else None


def record_answer(db: Connection, question: Question, answer: str, by: Person) -> bool:
    """Store it, and show it in place of the buttons. Returns false if somebody else was first."""
    if is_first := questions.answer(db, question, answer, by.account.scope):
        mark = "✗" if question.approver and answer == DENY else "✓"
        outbox.close_questions(db, question.turn, f"{mark} {outcome(question, answer, by)}", question.id)
    return is_first


def outcome(question: Question, answer: str, by: Person) -> str:
    """As Markdown. An answer in other words already stands in the chat."""
    choice = " ".join(retold(answer).split()) if answer in question.options else tr("Answered in a message")
    return escape_markdown(choice if question.author in by.scopes else f"{choice} ({by.name})")


def _person(db: Connection, run: Run, turn: Turn) -> Person:
    return run.access.principal(db, turn.scope, turn.author or 0).person


def _deadline(question: Question, behind: Sequence[Turn]) -> float:
    commands = (turn for turn in behind if turn.kind == inbox.COMMAND and turn.author == question.author)
    if not question.approver and any(turn.received > question.asked for turn in commands):
        return 0  # they have gone on to something else, which would wait for as long as the question
    if not (waiting := next((turn for turn in behind if turn.author != question.author), None)):
        return question.expires
    return min(question.expires, max(question.asked, waiting.received) + HOLD_UP_SECONDS)


def option_in(question: Question, text: str) -> str | None:
    """The option that a typed message names: by its number, its words in either language, or yes or no."""
    options = {str(number): option for number, option in enumerate(question.options, 1)}
    options |= {bare(words): option for option in question.options for words in (option, retold(option))}
    if (said := bare(text)) and said in options:
        return options[said]
    if (agrees := yes_or_no(text)) is None:
        return None
    if question.approver:
        return ONCE if agrees else DENY
    return next((option for option in question.options if yes_or_no(option) is agrees), None)


def _typed_answer(db: Connection, run: Run, question: Question, turn: Turn) -> str | None:
    if turn.kind not in SPOKEN or turn.author != question.author or turn.received <= question.asked:
        return None
    sender = _person(db, run, turn)
    text = envelope_of(turn).text.strip()
    if question.approver and not sender.is_at_least(question.approver):
        return None
    chosen = option_in(question, text)
    answer = chosen or (DENY if question.approver else text)
    record_answer(db, question, answer, sender)
    # Any other text refuses an approval and is then read as a message; so is one with a file.
    if chosen or not (question.approver or envelope_of(turn).attachments):
        inbox.join(db, turn, run.turn)
    return answer
