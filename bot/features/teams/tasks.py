"""Runs the board's tasks as turns."""

import time

from msgspec.structs import replace
from sqlalchemy import Connection

from bot.app import App
from bot.errors import UserError
from bot.features.teams.service import end_claim, sweep
from bot.features.teams.team import Team
from bot.gateway.turns import Reply, Run
from i18n import english, tr
from memory import lanes, sessions, transcripts
from memory.reasons import Reason
from memory.scopes import Audience
from memory.work import board, work_sessions
from memory.work.board import Task

TASK_PROMPT = (
    "You have claimed this task from the board. Do it now. Your reply is delivered as its result. "
    "Use task_board only to block it with a question, to hand it on, or to add a follow-up."
)


async def run_task(app: App, team: Team, run: Run, payload: board.TaskRun) -> Reply:
    turn = run.turn

    def claim(db: Connection) -> Task | None:
        """After a restart, the turn finds its own earlier claim."""
        task = board.get(db, Audience(turn.scope), payload.task)
        if task and task.state == "open":
            due = time.time() + team.claim_seconds
            board.change(db, task, state="claimed", holder=task.assignee, turn=turn.id, due=due)
        return task if task and task.is_claimed_in(turn) else None

    if not (task := await run.step(claim)):
        return Reply(reason=english("its task was ended or taken"))
    if not (await run.principal()).person.is_at_least("member"):
        reason = Reason.NO_ACCESS.text()
        return Reply(reason=reason, store=lambda db: board.change(db, task, state="dropped", note=reason))
    reply = await run.guarded(_work(app, team, run, task))

    def store(db: Connection) -> None:
        if reply.store:
            reply.store(db)
        current = board.get(db, Audience(turn.scope), task.id)
        if current and current.is_claimed_in(turn):  # the agent did not end it by itself
            session = sessions.find_current(db, turn.scope, lanes.run(turn.lane, turn.id))
            untrusted = not session or any(e.detail.untrusted for e in transcripts.after(db, session.id))
            note = run.redact(reply.text) or tr("There is nothing to report.")
            end_claim(
                db, current, "blocked" if reply.failed else "done", note, untrusted, app.access.home_locale
            )
        work_sessions.tidy(db, turn.scope, turn.lane)

    return Reply(failed=reply.failed, reason=reply.reason, store=store, afterwards=reply.afterwards)


async def _work(app: App, team: Team, run: Run, task: Task) -> Reply:
    if task.assignee not in team.roster.members:
        raise UserError(
            tr("There is no longer an agent, worker or recipe called {assignee}.", assignee=task.assignee)
        )
    if team.roster.is_resident(task.assignee):
        profile = replace(team.roster.workers[task.assignee].profile, opened_by_model=True)
        text = f"{TASK_PROMPT}\n\n{task.in_full()}"
        return await app.responder.answer_prompt(run, text, profile, purpose="task", untrusted=task.untrusted)
    context, _ = await app.responder.open_context(run, task.lane, "task")
    key = f"turn{run.turn.id}"
    result = await team.perform(context, team.recipe(task.assignee), task.in_full(), key, task.untrusted)
    return Reply(result.text, failed=result.failed)


async def sweep_overdue(app: App) -> None:
    if await app.store.read(board.overdue, time.time()):
        await app.store.write(sweep, time.time(), app.access.home_locale)
