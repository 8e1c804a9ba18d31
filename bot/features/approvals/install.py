"""Answering what a turn has asked, and withdrawing standing approvals."""

import re
from functools import partial

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.approvals import ALWAYS, DENY, FOR_A_TIME, ONCE, SESSION
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.gateway.turns import Reply
from i18n import retold, tr, tr_noop
from memory.chats import questions
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.approvals.service import may_answer, settle

GRANTS = {"": ONCE, "once": ONCE, "30m": FOR_A_TIME, "session": SESSION, "always": ALWAYS}


async def answer(call: Call[App]) -> Reply:
    question_id, _, number = call.argument.partition(" ")

    def press(db: Connection) -> str:
        question = questions.get(db, int(question_id)) if re.fullmatch("[0-9]{1,18}", question_id) else None
        if not question:
            raise UserError(tr("I no longer have that question, so this changed nothing."))
        options = {str(n): option for n, option in enumerate(question.options, 1)}
        if number not in options:
            raise UserError(tr("That question has no such choice."))
        return settle(db, call, question, options[number])

    return Reply.written(press)


async def approve_or_deny(call: Call[App]) -> Reply:
    decision = DENY if call.name == "deny" else GRANTS.get(call.argument.lower())
    if decision is None:
        raise UserError(tr("Write /approve, or /approve followed by 30m, session or always."))

    def decide(db: Connection) -> str:
        pending = [q for q in questions.pending(db) if q.approver and may_answer(db, call, q)]
        pending = [question for question in pending if question.address == call.lane] or pending
        if not pending:
            raise UserError(tr("No approval is pending."))
        if len(pending) > 1:
            raise UserError(tr("Several approvals are pending; use their buttons."))
        return settle(db, call, pending[0], decision)

    return Reply.written(decide)


async def grants(call: Call[App]) -> str | Reply:
    whose = (call.audience.scope, call.principal.id)
    if call.argument.lower() == "revoke":
        return Reply(tr("I will ask again from now on."), store=lambda db: questions.revoke(db, *whose))
    if not (granted := await call.app.store.read(questions.granted, *whose)):
        return tr("None.")
    lines = (f"- {escape_markdown(_in_words(covered))}" for covered in dict.fromkeys(granted))
    return "\n".join([tr("Approved here without asking (/grants revoke ends that):"), *lines])


def _in_words(grant: str) -> str:
    tool, colon, covered = grant.partition(": ")
    return f"{tool}{colon}{retold(covered)}"


def install(app: App) -> None:
    add = app.commands.add
    add("answer", tr_noop("Press a button"), answer, role="guest", immediate=True, hidden=True)
    add = partial(add, role="child")
    add(
        "approve",
        tr_noop("Allow the pending action"),
        approve_or_deny,
        usage="[30m|session|always]",
        immediate=True,
    )
    add("deny", tr_noop("Refuse the pending action"), approve_or_deny, immediate=True)
    add("grants", tr_noop("List or withdraw your standing approvals"), grants, usage="[revoke]")
