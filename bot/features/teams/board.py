"""The tool with which agents use the task board."""

import time
from typing import Annotated, Literal

from msgspec import Meta
from sqlalchemy import Connection

from agent.context import TurnContext
from agent.tools.base import Result, Tool, ToolError
from bot.features.teams.work import Team
from memory import inbox, outbox, provenance, sessions, transcripts
from memory.outbox import OutboxMessage
from memory.people import Person
from memory.transcripts import Detail, Entry
from memory.work import board
from memory.work.board import Task

MOST_UNFINISHED = 100  # in one scope
TEXT_CHARS = 20_000
Action = Literal["list", "add", "claim", "alive", "block", "complete"]


def line(task: Task) -> str:
    state = f"{task.state}, {task.agent}" if task.agent else task.state
    gists = [" ".join(words.split())[:200] for words in (task.text, task.note) if words]
    return f"#{task.id} ({state}) {' → '.join(gists)}"


def in_full(task: Task) -> str:
    return "\n\n".join(filter(None, (f"Task #{task.id}: {task.text}", task.log, task.note)))


def is_theirs(task: Task, person: Person) -> bool:
    return any(account.scope == task.author for account in person.accounts)


def end_claim(
    db: Connection, task: Task, state: Literal["done", "blocked"], note: str, untrusted: bool
) -> None:
    """Store the result or the question, and tell the task's chat."""
    if not board.change(db, task, state=state, note=note, untrusted=task.untrusted or untrusted):
        return
    who = f" ({task.agent})" if task.agent else ""
    text = f"Task #{task.id}{who} is {state}:\n\n{note}"
    text += f"\n\nTo go on: `/tasks answer {task.id} TEXT`" if state == "blocked" else ""
    if task.address:  # it joins the conversation too, so that people can ask about it
        detail = Detail(untrusted=task.untrusted)
        entry = Entry(role="assistant", text=text, author=task.author, searchable=False, detail=detail)
        entry.made_from(provenance.rows(board.tasks.name, [task]))
        transcripts.append(db, task.scope, sessions.current(db, task.scope, task.address).id, [entry])
        outbox.add(
            db,
            OutboxMessage(address=task.address, text=text, scope=task.scope, author=task.author, bulk=True),
        )


def board_tool(team: Team, claim_seconds: float) -> Tool:
    async def task_board(
        context: TurnContext,
        action: Action,
        id: int = 0,
        text: str = "",
        to: str = "",
        in_minutes: Annotated[float, Meta(ge=0, le=1_000_000)] = 0,
    ) -> Result:
        """Lasting tasks, done in the background. add: `text` for `to`, who starts now or `in_minutes` (a
        follow-up); with no `to` it waits for a claim. claim a task, keep it alive with progress, block it
        with a question for the user, or complete it with the result, which `to` then takes further."""
        if action == "list":
            tasks = await context.store.read(board.listed, context.audience, 5)
            return _shown("\n".join(map(line, tasks)) or "The board is empty.", tasks)
        if len(text) > TEXT_CHARS or not (text.strip() or action in ("claim", "alive")):
            raise ToolError(f"{action} needs a `text` of 1 to {TEXT_CHARS:,} characters.")
        to = team.recipe(to).name if to else ""
        hops = context.turn.payload.get("hops", 0) + 1
        if hops > team.hops and (action == "add" or (action == "complete" and to)):
            raise await team.stop(context, f"one task leads to another at most {team.hops} times")

        if action == "add":
            task = _new_task(context, text, to, hops)
            if in_minutes:
                task.state, task.due = "waiting", time.time() + 60 * in_minutes
            return Result(await context.store.write(inbox.step, context.turn, _add, context, task))

        def change(db: Connection) -> Result:
            task = _own_task(db, context, id, action)
            if action in ("claim", "alive"):
                _claim(db, context, task, text, claim_seconds)
                return _shown(in_full(task), [task]) if action == "claim" else Result("It is still yours.")
            end_claim(db, task, "blocked" if action == "block" else "done", text, context.tainted)
            if action == "block" or not to:
                return Result("The chat was told.")
            brief = f"Take this further. {task.holder} finished task #{id}: {task.text}\n\nIts result: {text}"
            further = _new_task(context, brief, to, hops)
            further.untrusted |= task.untrusted
            return Result(f"The chat was told. {_add(db, context, further)}")

        return await context.store.write(inbox.step, context.turn, change)

    return Tool(task_board, "write", when=team.leads)


def _new_task(context: TurnContext, text: str, assignee: str, hops: int) -> Task:
    return Task(
        scope=context.audience.scope,
        author=context.person.account.scope,
        address=context.turn.address,
        text=text,
        assignee=assignee,
        hops=hops,
        untrusted=context.tainted,
    )


def _add(db: Connection, context: TurnContext, task: Task) -> str:
    if len(board.listed(db, context.audience)) >= MOST_UNFINISHED:
        raise ToolError(f"The board holds {MOST_UNFINISHED} unfinished tasks; end some first.")
    board.add(db, task)
    return f"Added task #{task.id}. Its result will be sent to this chat."


def _own_task(db: Connection, context: TurnContext, number: int, action: Action) -> Task:
    """One of the sender's tasks that the running agent holds, or is about to claim."""
    task, me = board.get(db, context.audience, number), context.agent or "mynah"
    if not task or not is_theirs(task, context.person):
        raise ToolError(f"{context.person.name} has no task #{number} here.")
    held = task.state == "claimed" and task.holder == me
    free = task.state == "open" and task.assignee in ("", me)
    if not (held or (free and action == "claim")):
        raise ToolError(f"Task #{number} is not yours to {action}: it is {task.state}. Claim an open one.")
    return task


def _claim(db: Connection, context: TurnContext, task: Task, progress: str, seconds: float) -> None:
    claim = {"holder": context.agent or "mynah", "turn": context.turn.id, "due": time.time() + seconds}
    noted = {"note": progress, "untrusted": task.untrusted or context.tainted} if progress else {}
    if not board.change(db, task, state="claimed", **claim, **noted):
        raise ToolError(f"Someone else has just changed task #{task.id}.")


def _shown(text: str, tasks: list[Task]) -> Result:
    return Result(
        text, provenance.rows(board.tasks.name, tasks), untrusted=any(task.untrusted for task in tasks)
    )
