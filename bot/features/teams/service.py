"""The operations on the task board and on agents' notes."""

import time
from typing import Literal

from sqlalchemy import Connection

from agent.context import TurnContext
from bot.access import Principal
from bot.errors import UserError
from i18n import english, retold, speaking, tr
from memory import locales, outbox, provenance, sessions, transcripts
from memory.identity import audit
from memory.knowledge import agent_notes
from memory.knowledge.agent_notes import Note
from memory.outbox import OutboxMessage
from memory.transcripts import Detail, Entry
from memory.work import board
from memory.work.board import Task

MAX_UNFINISHED = 100  # tasks in one scope
MAX_LAPSES = 3  # a task whose claim expires this often is blocked
NOTES_CHARS = 8000  # of one agent in one chat's scope


def find_task(db: Connection, actor: Principal, number: int) -> Task:
    if not (task := board.get(db, actor.reach, number)):
        raise UserError(tr("There is no task #{number} here.", number=number))
    return task


def add_task(
    db: Connection,
    context: TurnContext,
    text: str,
    to: str,
    hops: int,
    minutes: float = 0,
    untrusted: bool = False,
) -> str:
    """For the running agent. It starts after `minutes`."""
    if len(board.listed(db, context.audience)) >= MAX_UNFINISHED:
        raise UserError(
            tr(
                "The board holds {max_unfinished} unfinished tasks; end some first.",
                max_unfinished=MAX_UNFINISHED,
            )
        )
    task = Task(
        scope=context.audience.scope,
        author=context.person.account.scope,
        address=context.turn.address,
        text=text,
        assignee=to,
        state="waiting" if minutes else "open",
        due=time.time() + 60 * minutes if minutes else None,
        hops=hops,
        untrusted=untrusted or context.tainted,
    )
    board.add(db, task)
    return f"Added task #{task.id}. Its result will be sent to this chat."


def drop_task(db: Connection, actor: Principal, number: int) -> str:
    task = find_task(db, actor, number)
    is_own = task.author in actor.person.scopes
    if not (is_own or actor.person.is_at_least("admin")):
        raise UserError(tr("That task is somebody else's."))
    if task.state in board.ENDED:
        raise UserError(
            tr("Task #{number} is {state}, so there is nothing to drop.", number=number, state=tr(task.state))
        )
    board.drop(db, task)
    if actor.unrestricted and not is_own and task.address:  # anybody else does it in the task's own chat
        with speaking(locales.of_scope(db, task.scope, actor.person.home_locale)):
            text = tr("An admin has dropped task #{number}.", number=number)
        outbox.add(db, OutboxMessage(address=task.address, text=text, scope=task.scope, bulk=True))
    if actor.unrestricted or not is_own:
        audit.record(db, actor.id, "task", f"drop {number}")
    return tr("Task #{number} is dropped.", number=number)


def answer_task(db: Connection, actor: Principal, number: int, answer: str) -> str:
    task = find_task(db, actor, number)
    if task.author not in actor.person.scopes:
        raise UserError(tr("That task is somebody else's."))
    if task.state != "blocked":
        raise UserError(
            tr(
                "Task #{number} is {state}, so there is nothing to answer.",
                number=number,
                state=tr(task.state),
            )
        )
    if not answer:
        raise UserError(tr("Write your answer after /tasks answer {number}.", number=number))
    log = f"{task.log}\n\nIt was blocked: {task.note}\nThe user's answer: {answer}".strip()
    board.change(db, task, state="open", log=log, note="", lapses=0)
    return tr("Task #{number} goes on.", number=number)


def held_task(db: Connection, context: TurnContext, number: int, action: str) -> Task:
    """One of the sender's tasks that the running agent holds, or is about to claim."""
    task = board.get(db, context.audience, number)
    me = context.agent or "mynah"
    if not task or task.author not in context.person.scopes:
        raise UserError(f"{context.person.name} has no task #{number} here.")
    held = task.state == "claimed" and task.holder == me
    free = task.state == "open" and task.assignee in ("", me)
    if not (held or (free and action == "claim")):
        raise UserError(f"Task #{number} is not yours to {action}: it is {task.state}. Claim an open one.")
    return task


def claim_task(db: Connection, context: TurnContext, task: Task, progress: str, seconds: float) -> None:
    """Take an open task for the running agent, or renew its claim."""
    claim = {"holder": context.agent or "mynah", "turn": context.turn.id, "due": time.time() + seconds}
    noted = {"note": progress, "untrusted": task.untrusted or context.tainted} if progress else {}
    if not board.change(db, task, state="claimed", **claim, **noted):
        raise UserError(f"Someone else has just changed task #{task.id}.")


def end_claim(
    db: Connection,
    task: Task,
    state: Literal["done", "blocked"],
    note: str,
    untrusted: bool,
    home_locale: str,
) -> None:
    """Store the result or the question, and tell the task's chat."""
    if not board.change(db, task, state=state, note=note, untrusted=task.untrusted or untrusted):
        return
    who = f" ({task.agent})" if task.agent else ""
    with speaking(locales.of_scope(db, task.scope, home_locale)):
        heading = tr("Task #{number}{who} is {state}:", number=task.id, who=who, state=tr(state))
        go_on = tr("To go on: `/tasks answer {number} TEXT`", number=task.id) if state == "blocked" else ""
        text = "\n\n".join([heading, retold(note) if state == "blocked" else note, go_on]).removesuffix(
            "\n\n"
        )
    if task.address:  # it joins the conversation too, so that people can ask about it
        detail = Detail(untrusted=task.untrusted)
        entry = Entry(role="assistant", text=text, author=task.author, searchable=False, detail=detail)
        entry.made_from(provenance.rows(board.tasks.name, [task]))
        transcripts.append(db, task.scope, sessions.current(db, task.scope, task.address).id, [entry])
        message = OutboxMessage(
            address=task.address, text=text, scope=task.scope, author=task.author, bulk=True
        )
        outbox.add(db, message)


def sweep(db: Connection, now: float, home_locale: str = "") -> None:
    """Open the waiting tasks that are due, and release the claims that have expired."""
    for task in board.overdue(db, now):
        lapses = task.lapses + (task.state == "claimed")
        if lapses < MAX_LAPSES:
            board.change(db, task, state="open", lapses=lapses)
        else:
            end_claim(
                db,
                task,
                "blocked",
                english("It was claimed {lapses} times, and never finished.", lapses=lapses),
                False,
                home_locale,
            )


def change_notes(db: Connection, context: TurnContext, text: str, remove: list[int]) -> list[Note]:
    """For the running agent. Returns the notes that it then has."""
    notes = agent_notes.of(db, context.audience, context.agent)
    if unknown := set(remove) - {note.id for note in notes}:
        raise UserError(f"You have no note {min(unknown)}.")
    agent_notes.remove(db, context.audience, remove)
    kept = [note.text for note in notes if note.id not in remove]
    if text and text not in kept:
        if sum(map(len, kept)) + len(text) > NOTES_CHARS:
            raise UserError(f"Not saved: your notes hold {NOTES_CHARS:,} characters. Remove some.")
        agent_notes.add(db, context.audience.scope, context.turn.author, context.agent, text)
    return agent_notes.of(db, context.audience, context.agent)


def forget_note(db: Connection, actor: Principal, note: Note) -> None:
    actor.require("member")
    agent_notes.remove(db, actor.audience, [note.id])
    sessions.end_epochs(db, actor.audience.own)
