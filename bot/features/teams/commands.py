"""`/agents`, `/recipe`, `/redo` and `/tasks`."""

import re

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call, first_word
from bot.errors import UserError
from bot.features.approvals.service import may_answer, settle
from bot.features.teams import service
from bot.features.teams.roster import Recipe, Resident, Worker
from bot.features.teams.team import REDO, REVIEW_KEY, Team
from bot.gateway.intake import marked_text
from bot.gateway.turns import Reply
from i18n import tr, tr_noop
from memory import transcripts
from memory.chats import questions
from memory.knowledge import agent_notes
from memory.transcripts import Entry
from memory.work import board

TITLES = {
    Resident: tr_noop("Agents (begin a message with `@NAME`)"),
    Worker: tr_noop("Workers"),
    Recipe: tr_noop("Recipes"),
}
TASKS_ARGUMENT = re.compile(r"(answer|drop|)\s*#?([0-9]{1,18})(?:[:\s]+(.*))?", re.S | re.I)


async def agents(team: Team, call: Call[App]) -> str | Reply:
    action, _, number = call.argument.lower().partition(" ")
    if not action:
        lines = []
        for kind, title in TITLES.items():
            members = [member for member in team.roster.members.values() if type(member) is kind]
            lines += [f"\n**{tr(title)}**"] if members else []
            lines += [f"- {member.name}: {escape_markdown(member.description)}" for member in members]
        here = team.roster.bound_to(call.lane) or "Mynah"
        return "\n".join(
            [tr("This chat is `{chat}`, and {name} answers in it.", chat=call.lane, name=here), *lines]
        )
    notes = await call.app.store.read(agent_notes.of, call.audience)
    if action == "notes":
        lines = [f"- #{note.id} {note.agent}: {escape_markdown(note.text)}" for note in notes]
        return "\n".join(lines) or tr("No agent has notes from here.")
    chosen = next((note for note in notes if str(note.id) == number.strip("# ")), None)
    if action != "forget" or not chosen:
        raise UserError(tr("Write /agents notes, or /agents forget followed by a number that it shows."))
    return Reply(
        tr("That note is removed."), store=lambda db: service.forget_note(db, call.principal, chosen)
    )


async def recipe(team: Team, call: Call[App]) -> Reply:
    said, is_forward = marked_text(call.envelope), bool(call.envelope.forwarded)
    name, request = first_word(call.marked_argument)
    if not (chosen := team.roster.recipes.get(name.lower())):
        names = ", ".join(team.roster.recipes) or tr("none")
        raise UserError(tr("Write /recipe NAME and your request. The recipes: {names}.", names=names))
    turn = call.run.turn
    context, _ = await call.app.responder.open_context(call.run, call.lane)
    call.run.stream.begin(call.envelope.sender.id)
    result = await team.perform(context, chosen, request, f"turn{turn.id}", untrusted=is_forward)
    asked = Entry(role="user", text=said, sender=call.person.name, author=turn.author, turn=turn.id)
    asked.detail.outside = is_forward
    answer = Entry(role="assistant", text=result.text, author=turn.author, turn=turn.id)
    answer.detail.untrusted = result.untrusted
    answer.made_from(result.sources)
    reply = Reply(result.text, failed=result.failed)
    reply.store = lambda db: transcripts.append(db, turn.scope, context.session, [asked, answer])
    return reply


async def redo(call: Call[App]) -> Reply:
    def send_back(db: Connection) -> str:
        here = [q for q in questions.pending(db) if q.key.startswith(REVIEW_KEY) and q.address == call.lane]
        if not (reviews := [question for question in here if may_answer(db, call, question)]):
            raise UserError(tr("Nothing here waits for your review."))
        settle(db, call, reviews[-1], f"Feedback: {call.argument}" if call.argument else REDO)
        return tr("It is sent back.")

    return Reply.written(send_back)


async def tasks(call: Call[App]) -> str | Reply:
    if not call.argument:
        listed = await call.app.store.read(board.listed, call.audience, 5)
        return "\n".join(f"- {escape_markdown(task.summary())}" for task in listed) or tr(
            "The board is empty."
        )
    if not (parts := TASKS_ARGUMENT.fullmatch(call.argument)):
        raise UserError(tr("Write /tasks `{usage}`.", usage=tr(call.usage)))
    number = int(parts[2])
    match parts[1].lower():
        case "drop":
            return Reply.written(lambda db: service.drop_task(db, call.principal, number))
        case "answer":
            return Reply.written(lambda db: service.answer_task(db, call.principal, number, parts[3] or ""))
    task = await call.app.store.read(service.find_task, call.principal, number)
    return escape_markdown(f"{task.in_full()}\n\n{tr('It is {state}.', state=tr(task.state))}")
