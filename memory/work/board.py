"""The task board. Changes use optimistic locking: of two at once, only one succeeds."""

import time
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct, field
from sqlalchemy import Connection, Index, Select, insert, select, update

from i18n import english, tr, tr_noop
from memory import inbox, lanes
from memory.inbox import UNFINISHED, Turn
from memory.schema import fetch, fetch_one, table, without_id
from memory.scopes import Audience
from memory.turn_kinds import TurnKind

State = Literal["waiting", "open", "claimed", "blocked", "done", "dropped"]
STATES = (
    tr_noop("waiting"),
    tr_noop("open"),
    tr_noop("claimed"),
    tr_noop("blocked"),
    tr_noop("done"),
    tr_noop("dropped"),
)
ENDED = ("done", "dropped")


class TaskRun(Struct):
    task: int
    hops: int


TASK_RUN = TurnKind("task", TaskRun)  # declared here because erasure must know which turns ran commands


class Task(Struct, kw_only=True):
    scope: int
    author: int  # whose rights and budget it has; only their turns change it
    address: str  # where its questions and its result go
    text: str
    assignee: str = ""  # the agent, worker or recipe that is started for it; otherwise any agent may claim it
    state: State = "open"
    holder: str = ""  # who claimed it last
    turn: int | None = None  # in which it was claimed or kept alive last
    note: str = ""  # the latest progress, question or result
    log: str = ""  # earlier notes and their answers, for whoever goes on with it
    untrusted: bool = False  # a turn that had read outside text wrote some of it
    hops: int = 1  # its place in a chain of tasks that add tasks
    lapses: int = 0  # claims that expired
    version: int = 0
    due: float | None = None  # when a waiting task opens, or a claim lapses
    changed: float = field(default_factory=time.time)
    id: int = 0

    @property
    def agent(self) -> str:
        """Who has it, or is to get it."""
        return self.assignee or ("" if self.state in ("open", "waiting") else self.holder)

    @property
    def lane(self) -> str:
        return lanes.task(self.id)

    def is_claimed_in(self, turn: Turn) -> bool:
        return self.state == "claimed" and self.turn == turn.id

    def summary(self) -> str:
        state = f"{tr(self.state)}, {self.agent}" if self.agent else tr(self.state)
        gists = [" ".join(words.split())[:200] for words in (self.text, self.note) if words]
        return f"#{self.id} ({state}) {' → '.join(gists)}"

    def in_full(self) -> str:
        return "\n\n".join(
            filter(None, (tr("Task #{number}: {text}", number=self.id, text=self.text), self.log, self.note))
        )


tasks = table("board_tasks", Task, Index(None, "scope", "state"), Index(None, "due"))


def add(db: Connection, task: Task) -> None:
    task.id = db.execute(insert(tasks).returning(tasks.c.id), without_id(task)).scalar_one()
    _start(db, task)


def change(db: Connection, task: Task, **values: Any) -> bool:
    """Returns false if the task has changed since it was read."""
    values = {"due": None} | values | {"version": task.version + 1, "changed": time.time()}
    if not db.execute(update(tasks).filter_by(id=task.id, version=task.version).values(values)).rowcount:
        return False
    for name, value in values.items():
        setattr(task, name, value)
    _start(db, task)
    return True


def drop(db: Connection, task: Task) -> None:
    change(db, task, state="dropped")
    for turn in inbox.in_lane(db, task.lane):
        inbox.stop(db, turn, english("its task was dropped"))


def get(db: Connection, audience: Audience | None, task_id: int) -> Task | None:
    query = _visible(audience).where(tasks.c.id == task_id)
    return fetch_one(db, Task, query) if 0 < task_id < 2**62 else None


def listed(db: Connection, audience: Audience | None, ended: int = 0) -> list[Task]:
    """The unfinished tasks, then the last few that ended."""
    query = _visible(audience)
    over = tasks.c.state.in_(ENDED)
    last = query.where(over).order_by(tasks.c.changed.desc()).limit(ended)
    return fetch(db, Task, query.where(~over).order_by(tasks.c.id)) + (fetch(db, Task, last) if ended else [])


def of_authors(db: Connection, authors: Sequence[int]) -> list[Task]:
    return fetch(db, Task, select(tasks).where(tasks.c.author.in_(authors)))


def overdue(db: Connection, now: float) -> list[Task]:
    """Waiting tasks whose time has come, and expired claims. No claim expires while its turn runs."""
    running = select(inbox.inbox.c.id).where(inbox.inbox.c.id == tasks.c.turn, UNFINISHED).exists()
    return fetch(db, Task, select(tasks).where(tasks.c.due <= now, ~running).order_by(tasks.c.id))


def _visible(audience: Audience | None) -> Select[Any]:
    """`None` is for the operator, who sees every scope."""
    return select(tasks) if audience is None else select(tasks).where(tasks.c.scope.in_(audience.own))


def _start(db: Connection, task: Task) -> None:
    if task.state == "open" and task.assignee:
        turn = TASK_RUN.turn(
            TaskRun(task.id, task.hops),
            source=inbox.BACKGROUND,
            source_id=f"{task.lane}:{task.version}",
            lane=task.lane,
            scope=task.scope,
            author=task.author,
            address=task.address,
        )
        inbox.add(db, turn)
