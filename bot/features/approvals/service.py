"""Who may answer a turn's question, and what an answer does."""

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.approvals import DENY
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from memory.chats import questions
from memory.chats.questions import Question
from memory.identity import audit
from memory.scopes import OPERATOR

EXPIRED = (
    "That question has expired or was answered already, so nothing was run. Ask me again to get a new one."
)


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
        raise UserError("That is not yours to answer.")
    if not questions.answer(db, question, answer, call.principal.id):
        raise UserError(EXPIRED)
    if not question.approver:
        return f"You chose: {escape_markdown(answer)}"
    audit.record(db, call.principal.id, "approval", f"question {question.id}: {answer}")
    return "Denied." if answer == DENY else f"Approved: {answer.lower()}."
