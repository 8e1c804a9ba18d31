"""Wires the parts together. Features and plugins extend the same `App`, in the same ways."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TypeVar

from msgspec.structs import replace
from sqlalchemy import Connection

from adapters.channel import Channel, Unreachable
from adapters.envelope import Envelope
from agent.agent import Agent
from agent.config import AgentConfig
from agent.context import TurnContext
from agent.models.config import BudgetConfig, ModelConfig
from agent.models.local.embedder import make_embedder
from agent.models.metering import Meter
from agent.models.router import Models
from agent.sandbox import Sandbox, SandboxConfig
from agent.shares.config import DiskConfig
from agent.shares.disk import Disk
from agent.tools.toolbox import Toolbox
from bot import plugins
from bot.access import Access
from bot.commands import Commands
from bot.config import ChatConfig, Config
from bot.gateway.answering import answer_message
from bot.gateway.channels import Link
from bot.gateway.delivery import Delivery
from bot.gateway.intake import Intake, envelope_of
from bot.gateway.sessions import SessionManager
from bot.gateway.turns import Reply, Run
from bot.health.monitor import Monitor
from bot.locks import Locks
from bot.storage import database_url, open_store
from bot.tasks import Activity, Tasks, keep_running
from memory import outbox, sessions
from memory.config import MemoryConfig
from memory.inbox import Turn
from memory.jobs import Job
from memory.outbox import Letter
from memory.people import OPERATOR_ADDRESS
from memory.search import Searcher
from memory.store import Store
from memory.transcripts import Entry
from scheduler.config import JobsConfig

log = logging.getLogger(__name__)
T = TypeVar("T")
SERVICES_AFTER = 1.5  # seconds; messages that waited for the start are answered first
RESCAN_SECONDS = 30  # a process that dies announces nothing
STOP_GRACE = 5


class App:
    def __init__(self, config: Config, store: Store) -> None:
        self.config = config
        self.home = config.home
        self.store = store
        self.started = time.time()
        self.tasks = Tasks()
        self.activity = Activity()

        self.clustered = bool(database_url(config))
        self.chat = self.settings("chat", ChatConfig)
        self.memory = self.settings("memory", MemoryConfig)
        self.jobs = self.settings("jobs", JobsConfig)
        model, budget = self.settings("model", ModelConfig), self.settings("budget", BudgetConfig)
        self.models = Models(model, budget, store, config.env, self.notify_admins, self._is_admin)
        self.searcher = Searcher(store, make_embedder(self.memory, Meter(self.models.budget, model.prices)))
        self.disk = Disk(self.home, self.settings("disk", DiskConfig))
        self.sandbox = Sandbox(self.settings("sandbox", SandboxConfig), self.home)
        agent = self.settings("agent", AgentConfig)
        self.agent = Agent(config=agent, toolbox=Toolbox(agent.disabled_tools), redact=self.redact)

        self.access = Access(config.channels)
        self.commands = Commands()
        self.intake = Intake(self.access, self.commands, self.chat)
        self.sessions = SessionManager(self)
        self.delivery = Delivery(self)
        self.links: dict[str, Link] = {}  # the channels of this process, by name
        self.health = Monitor(self)

        # What runs each kind of turn.
        self.handlers: dict[str, Callable[[Run], Awaitable[Reply]]] = {
            "message": answer_message,
            "command": lambda run: self.commands.answer(run, envelope_of(run.turn)),
        }
        # What runs each kind of job. The reply is empty if there is nothing to say.
        self.job_kinds: dict[str, Callable[[Run, Job], Awaitable[Reply]]] = {}
        self.instant_kinds: set[str] = set()  # kinds that call no model, and pass those that do
        # Each may add to a message before the model sees it, such as the text of its attachments.
        self.readers: list[Callable[[TurnContext, Envelope, Entry], Awaitable[None]]] = []
        self.services: list[Callable[[], Awaitable[object]]] = []  # run under `serve`; restarted if they fail
        self.chores: list[Callable[[], Awaitable[object]]] = []  # likewise, but also under `chat`
        # In a cluster, one node runs those two lists, and every node runs this one.
        self.own_services: list[Callable[[], Awaitable[object]]] = []
        self.on_change: list[Callable[[], Awaitable[object]]] = []  # another process wrote to the database
        # Each ends its own work for the address at which `/stop` was given, and says how much that was.
        self.on_stop: list[Callable[[str], Awaitable[int]]] = []
        # Each is given the scopes of a person who is being erased, for what is kept outside the home.
        self.on_erase: list[Callable[[Sequence[int]], Awaitable[object]]] = []
        self.on_reload: list[Callable[[], Awaitable[object]]] = [self._read_access]
        self.on_close: list[Callable[[], Awaitable[object]]] = [self.searcher.close, self.models.close]
        self.unattended: Callable[[Turn], bool] = lambda turn: False  # nobody could answer its questions

        plugins.install_all(self)
        config.refuse_unknown_sections()

    @classmethod
    @asynccontextmanager
    async def open(cls, config: Config) -> AsyncIterator["App"]:
        """An app that takes no turns until `start`."""
        with open_store(config) as store:
            app = cls(config, store)
            try:
                yield app
            finally:
                await app._close()

    def settings(self, section: str, shape: type[T]) -> T:
        return self.config.section(section, shape)

    def redact(self, text: str) -> str:
        return self.config.secrets.redact(text)

    @cached_property
    def locks(self) -> Locks:
        return Locks(self.home)

    def channel(self, name: str) -> Channel:
        """For asking a platform something."""
        if name not in self.links:
            raise Unreachable(f"{name} is not connected")
        return self.links[name].channel

    def connect(self, channel: Channel) -> Link:
        link = self.links[channel.name] = Link(self, channel)
        self.tasks.spawn(link.supervise())
        return link

    async def start(
        self,
        takes_turn: Callable[[str, str], bool],
        delivers: Callable[[str], bool],
        services: Sequence[Callable[[], Awaitable[object]]] = (),
    ) -> None:
        """`takes_turn(source, lane)` and `delivers(address)` say which work is this process's."""
        self.sessions.start(takes_turn)
        self.delivery.start(delivers)
        await self.delivery.rescan()
        await self.sessions.rescan()
        for service in (self._follow_other_processes, self._rescan_now_and_then, *services):
            self.tasks.spawn(self.run_service(service))

    async def reload(self) -> None:
        """Read the access lists and the context files again. Other settings need a restart."""
        for callback in self.on_reload:
            await callback()
        await self.store.write(sessions.end_epochs)

    async def _read_access(self) -> None:
        self.access.configure((await asyncio.to_thread(Config, self.home)).channels)

    async def _is_admin(self, account: int) -> bool:
        return (await self.store.read(self.access.person, account)).is_at_least("admin")

    async def notify_admins(self, text: str) -> None:
        await self.store.write(self.write_to_admins, Letter(address="", text=text, bulk=True))

    def write_to_admins(self, db: Connection, letter: Letter) -> None:
        """Each admin gets one copy, through a channel that works if they have one."""

        def is_down(address: str) -> bool:
            link = self.links.get(address.partition(":")[0])
            return link is None or bool(link.fault)

        addresses = [min(chats, key=is_down) for chats in self.access.admins(db)]
        if not addresses:
            log.warning("no admin is configured, so a notice waits in `mynah chat`")
        for number, address in enumerate(addresses or [OPERATOR_ADDRESS]):
            outbox.add(db, replace(letter, address=address, key=f"{letter.key[:12]}{number:x}"))

    async def run_service(self, service: Callable[[], Awaitable[object]]) -> None:
        await asyncio.sleep(0 if service == self._follow_other_processes else SERVICES_AFTER)
        await keep_running(getattr(service, "__qualname__", "a service"), service)

    async def _follow_other_processes(self) -> None:
        async for _ in self.store.changes():
            for callback in (self.sessions.rescan, self.delivery.rescan, *self.on_change):
                await callback()

    async def _rescan_now_and_then(self) -> None:
        while True:
            await asyncio.sleep(RESCAN_SECONDS)
            await self.sessions.rescan()
            await self.delivery.rescan()

    async def _close(self) -> None:
        await self.sessions.stop(STOP_GRACE)
        await self.delivery.stop(STOP_GRACE)
        await self.tasks.cancel()
        for close in (*(link.channel.close for link in self.links.values()), *reversed(self.on_close)):
            try:
                await close()
            except Exception:
                log.exception("something did not close cleanly")
        if "locks" in vars(self):
            self.locks.release()
