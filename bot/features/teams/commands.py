"""`/agents`, `/recipe` and `/redo`."""

from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.approvals.service import may_answer, settle
from bot.features.teams.roster import Recipe, Resident, Worker
from bot.features.teams.work import REDO, REVIEW_KEY, Team
from bot.gateway.turns import Reply
from memory import sessions, transcripts
from memory.chats import questions
from memory.knowledge import agent_notes
from memory.transcripts import Detail, Entry

TITLES = {Resident: "Agents (begin a message with `@NAME`)", Worker: "Workers", Recipe: "Recipes"}


async def agents(team: Team, call: Call[App]) -> str | Reply:
    action, _, number = call.argument.lower().partition(" ")
    if not action:
        lines = []
        for kind, title in TITLES.items():
            members = [member for member in team.roster.members.values() if type(member) is kind]
            lines += [f"\n**{title}**"] if members else []
            lines += [f"- {member.name}: {escape_markdown(member.description)}" for member in members]
        here = team.roster.bound_to(call.lane) or "Mynah"
        return "\n".join([f"This chat is `{call.lane}`, and {here} answers in it.", *lines])
    notes = await call.app.store.read(agent_notes.of, call.audience)
    if action == "notes":
        lines = [f"- #{note.id} {note.agent}: {escape_markdown(note.text)}" for note in notes]
        return "\n".join(lines) or "No agent has notes from here."
    if action != "forget" or not (ids := [note.id for note in notes if str(note.id) == number.strip("# ")]):
        raise UserError("Write /agents notes, or /agents forget followed by a number that it shows.")

    def forget(db: Connection) -> None:
        agent_notes.remove(db, call.audience, ids)
        sessions.end_epochs(db, call.audience.own)

    return Reply("That note is removed.", store=forget)


async def recipe(team: Team, call: Call[App]) -> Reply:
    name, request = [*call.argument.split(None, 1), "", ""][:2]
    if not (chosen := team.roster.recipes.get(name.lower())):
        raise UserError(
            f"Write /recipe NAME and your request. The recipes: {', '.join(team.roster.recipes) or 'none'}."
        )
    turn = call.run.turn
    context, _ = await call.app.responder.open_context(call.run, call.lane)
    call.run.stream.begin(call.envelope.sender.id)
    result = await team.perform(context, chosen, request, f"turn{turn.id}")
    detail = Detail(untrusted=result.untrusted)
    exchange = [
        Entry(
            role="user", text=call.envelope.text, sender=call.person.name, author=turn.author, turn=turn.id
        ),
        Entry(role="assistant", text=result.text, author=turn.author, turn=turn.id, detail=detail),
    ]
    exchange[-1].made_from(result.sources)
    return Reply(
        result.text,
        failed=result.failed,
        store=lambda db: transcripts.append(db, turn.scope, context.session, exchange),
    )


async def redo(call: Call[App]) -> Reply:
    def send_back(db: Connection) -> str:
        here = [q for q in questions.pending(db) if q.key.startswith(REVIEW_KEY) and q.address == call.lane]
        if not (reviews := [question for question in here if may_answer(db, call, question)]):
            raise UserError("Nothing here waits for your review.")
        settle(db, call, reviews[-1], f"Feedback: {call.argument}" if call.argument else REDO)
        return "It is sent back."

    return Reply.written(send_back)
