"""Runs the board's tasks as turns, releases silent claims, and answers `/tasks`."""

import re
import time

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call
from bot.errors import UserError
from bot.features.teams.board import end_claim, in_full, is_theirs, line
from bot.features.teams.work import Team
from bot.gateway.turns import Reply, Run
from memory import lanes, sessions, transcripts
from memory.scopes import Audience
from memory.work import board, work_sessions
from memory.work.board import Task

SWEEP_SECONDS = 20
MOST_LAPSES = 3
USAGE = "[ID | answer ID TEXT | drop ID]"
ARGUMENT = re.compile(r"(answer|drop|)\s*#?([0-9]{1,18})(?:[:\s]+(.*))?", re.S | re.I)
FRAMING = (
    "You have claimed this task from the board. Do it now. Your reply is delivered as its result. "
    "Use task_board only to block it with a question, to hand it on, or to add a follow-up."
)


async def run_task(app: App, team: Team, claim_seconds: float, run: Run, payload: board.TaskRun) -> Reply:
    turn = run.turn

    def claim(db: Connection) -> Task | None:
        """Its own claim stands after a restart."""
        task = board.get(db, Audience(turn.scope), payload.task)
        if task and task.state == "open":
            due = time.time() + claim_seconds
            board.change(db, task, state="claimed", holder=task.assignee, turn=turn.id, due=due)
        return task if task and (task.state, task.turn) == ("claimed", turn.id) else None

    if not (task := await run.step(claim)):
        return Reply(reason="its task was ended or taken")
    if not (await run.principal()).person.is_at_least("member"):
        reason = "its owner or room no longer has access"
        return Reply(reason=reason, store=lambda db: board.change(db, task, state="dropped", note=reason))
    reply = await run.guarded(_work(app, team, run, task))

    def store(db: Connection) -> None:
        if reply.store:
            reply.store(db)
        now = board.get(db, Audience(turn.scope), task.id)
        if now and (now.state, now.turn) == ("claimed", turn.id):  # the agent did not end it by itself
            session = sessions.find_current(db, turn.scope, lanes.run(turn.lane, turn.id))
            untrusted = not session or any(e.detail.untrusted for e in transcripts.after(db, session.id))
            note = run.redact(reply.text) or "There is nothing to report."
            end_claim(db, now, "blocked" if reply.failed else "done", note, untrusted)
        work_sessions.tidy(db, turn.scope, turn.lane)

    return Reply(failed=reply.failed, reason=reply.reason, store=store, afterwards=reply.afterwards)


async def _work(app: App, team: Team, run: Run, task: Task) -> Reply:
    if task.assignee not in team.roster.members:
        raise UserError(f"There is no longer an agent, worker or recipe called {task.assignee}.")
    if team.roster.is_resident(task.assignee):
        profile = replace(team.roster.workers[task.assignee].profile, opened_by_model=True)
        prompt = f"{FRAMING}\n\n{in_full(task)}"
        return await app.responder.answer_prompt(
            run, prompt, profile, purpose="task", untrusted=task.untrusted
        )
    context, _ = await app.responder.open_context(run, task.lane, "task")
    key = f"turn{run.turn.id}"
    result = await team.perform(context, team.recipe(task.assignee), in_full(task), key, task.untrusted)
    return Reply(result.text, failed=result.failed)


def sweep(db: Connection, now: float) -> None:
    for task in board.overdue(db, now):
        lapses = task.lapses + (task.state == "claimed")
        if lapses < MOST_LAPSES:
            board.change(db, task, state="open", lapses=lapses)
        else:
            end_claim(db, task, "blocked", f"It was claimed {lapses} times, and never finished.", False)


async def sweep_overdue(app: App) -> None:
    if await app.store.read(board.overdue, time.time()):
        await app.store.write(sweep, time.time())


async def command(call: Call[App]) -> str | Reply:
    if not call.argument:
        tasks = await call.app.store.read(board.listed, call.audience, 5)
        return "\n".join(f"- {escape_markdown(line(task))}" for task in tasks) or "The board is empty."
    if not (parts := ARGUMENT.fullmatch(call.argument)):
        raise UserError(f"Write /tasks `{USAGE}`.")
    action, number, answer = parts[1].lower(), int(parts[2]), parts[3]

    def act(db: Connection) -> str:
        if not (task := board.get(db, call.audience, number)):
            raise UserError(f"There is no task #{number} here.")
        if not action:
            return escape_markdown(f"{in_full(task)}\n\nIt is {task.state}.")
        if not is_theirs(task, call.person) and not (action == "drop" and call.person.is_at_least("admin")):
            raise UserError("That task is somebody else's.")
        if action == "drop" and task.state not in board.ENDED:
            board.drop(db, task)
            return f"Task #{number} is dropped."
        if task.state != "blocked":
            raise UserError(f"Task #{number} is {task.state}, so there is nothing to {action}.")
        if not answer:
            raise UserError(f"Write your answer after /tasks answer {number}.")
        log = f"{task.log}\n\nIt was blocked: {task.note}\nThe user's answer: {answer}".strip()
        board.change(db, task, state="open", log=log, note="", lapses=0)
        return f"Task #{number} goes on."

    return Reply.written(act)
