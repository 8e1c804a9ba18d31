"""Who may answer a turn's question, and what an answer does."""

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.approvals import DENY
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.gateway import asking
from i18n import retold, tr
from memory.chats import questions
from memory.chats.questions import Question
from memory.identity import audit
from memory.scopes import OPERATOR


def may_answer(db: Connection, call: Call[App], question: Question) -> bool:
    """The sender of the turn that asks may. For an approval, so may an admin to whom it was shown."""
    if question.approver and not call.person.is_at_least(question.approver):
        return False
    if question.author in call.person.scopes:
        return True
    if not (question.approver and call.person.is_at_least("admin")):
        return False
    sender = call.app.access.person(db, question.author or OPERATOR)
    went_to_admins = not sender.is_at_least(question.approver)
    return went_to_admins or question.address == call.lane


def settle(db: Connection, call: Call[App], question: Question, answer: str) -> str:
    """Store the answer, and return what to tell the person who gave it."""
    if not may_answer(db, call, question):
        raise UserError(tr("That is not yours to answer."))
    is_open = any(pending.id == question.id for pending in questions.pending(db))
    if not (is_open and asking.record_answer(db, question, answer, call.person)):
        return _what_became_of(db, call, questions.get(db, question.id) or question)
    if question.approver:
        audit.record(db, call.principal.id, "approval", f"question {question.id}: {answer}")
    if call.envelope.pressed and question.address == call.lane:
        return ""  # the question shows the choice, and its turn goes on below
    if not question.approver:
        return tr("You chose: {answer}", answer=escape_markdown(retold(answer)))
    return tr("Denied.") if answer == DENY else tr("Approved: {answer}.", answer=retold(answer).lower())


def _what_became_of(db: Connection, call: Call[App], question: Question) -> str:
    if question.answer is not None:
        by = call.app.access.person(db, question.answered_by or question.author or OPERATOR)
        choice = asking.outcome(question, question.answer, by)
        return tr(
            "That was answered already, so this press changed nothing. The answer: {choice}", choice=choice
        )
    if questions.was_stopped(db, question):
        ending = (
            tr("That question was stopped before an answer came, so nothing was run.")
            if question.approver
            else tr("That question was stopped before an answer came.")
        )
    else:
        ending = (
            tr("That question expired before an answer came, so nothing was run.")
            if question.approver
            else tr("That question expired before an answer came.")
        )
    return f"{ending} {tr('Ask me again to get a new one.')}"
