"""Takes Procrastinate's jobs as slots come free, and runs the turns of their lanes.

Procrastinate's own worker loop counts a turn that waits for a person against its concurrency, and stops its
heartbeat while it shuts down. So this one drives its job manager.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from procrastinate.jobs import Job
from sqlalchemy import Connection

from bot.app import App
from bot.gateway.sessions import LaneLease
from bot.tasks import keep_running
from memory import locks
from memory.postgres import queue
from memory.postgres.membership import Expelled, Membership
from memory.postgres.queue import BACKGROUND, CHAT, INSTANT, WEB


def _owner(worker: int) -> str:
    return f"worker-{worker}"


class Worker:
    def __init__(self, app: App, serves_web: Callable[[], bool]) -> None:
        self._app = app
        self._serves_web = serves_web
        self._jobs: dict[int | None, Job] = {}
        self._may_have_work = True
        app.store.signals.listen("turn", self.look_again)

    def look_again(self, *details: str) -> None:
        self._may_have_work = True
        self._app.activity.pulse()

    async def run(self, member: Membership) -> None:
        tried: set[str] = set()

        def worth_asking() -> bool:
            return not self._app.sessions.closed and (self._may_have_work or not self._open_queues() <= tried)

        async with asyncio.TaskGroup() as group:
            while True:
                await self._app.activity.until(worth_asking)
                self._may_have_work = False
                tried = self._open_queues()
                if job := await member.fetch(tried):
                    self._jobs[job.id] = job
                    self._may_have_work = True
                    group.create_task(self._work(member, job)).add_done_callback(self._forgetting(job))

    def _open_queues(self) -> set[str]:
        config = self._app.chat_config
        sessions = self._app.sessions
        busy = Counter(job.queue for job in self._jobs.values() if not sessions.is_waiting(job.lock or ""))
        has_slot = busy.total() - busy[INSTANT] < config.max_turns
        is_open = {
            INSTANT: True,
            WEB: self._serves_web(),
            CHAT: has_slot,
            BACKGROUND: has_slot and busy[BACKGROUND] < config.max_background_turns,
        }
        return {name for name in is_open if is_open[name]}

    async def _work(self, member: Membership, job: Job) -> None:
        lane = job.lock or ""
        sessions = self._app.sessions

        def fence(db: Connection) -> None:
            if not queue.has_job(db, member.worker, job.id or 0):
                raise Expelled

        def is_another_node(db: Connection, owner: str) -> bool:
            return any(owner == _owner(other) for other in queue.heartbeats(db) if other != member.worker)

        lease = LaneLease(
            _owner(member.worker), fence, lambda: job.queue not in self._open_queues(), is_another_node
        )

        async def drain() -> None:
            with suppress(Expelled):
                if waiting := await sessions.drain(lane, lease):
                    giving_way = locks.under(queue.send_to_back, locks.scope(waiting.scope))
                    await self._app.store.write(giving_way, waiting)

        await keep_running(f"the work for {lane}", drain)
        if not sessions.closed:  # otherwise turns may be left, and the job goes to another node
            await member.finish(job)

    def _forgetting(self, job: Job) -> Callable[[object], None]:
        def forget(_: object) -> None:
            self._jobs.pop(job.id, None)
            self.look_again()  # Procrastinate tells nobody that the lane's next job can start

        return forget
