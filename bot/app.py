"""Wires the parts together. Features and plugins extend the same `App`, in the same ways."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from adapters.channel import Channel, ChannelError
from adapters.envelope import Address
from agent.agent import Agent
from agent.config import AgentConfig
from agent.models.config import BudgetConfig, ModelConfig
from agent.models.local.embedder import make_searcher
from agent.models.metering import Meter
from agent.models.router import Models
from agent.sandbox import Sandbox, SandboxConfig
from agent.shares.config import DiskConfig
from agent.shares.disk import Disk
from agent.tools.toolbox import Toolbox
from agent.web.config import WebConfig
from bot import plugins
from bot.access import Access
from bot.commands import Commands
from bot.config import ChatConfig, Config
from bot.config.vault import Vault
from bot.events import Events
from bot.gateway import deletions
from bot.gateway.admins import Admins
from bot.gateway.answering import Responder
from bot.gateway.asking import Asker
from bot.gateway.channels import ChannelRunner, Channels
from bot.gateway.delivery import Delivery
from bot.gateway.handlers import Handlers
from bot.gateway.incoming import COMMAND, MESSAGE
from bot.gateway.intake import Intake
from bot.gateway.rights import Rights
from bot.gateway.secrets import DELETE_SECRET, Exposed
from bot.gateway.sending import OutputFilter
from bot.gateway.sessions import SessionManager
from bot.gateway.slots import SlotReservation
from bot.gateway.stream import ReplyStream
from bot.gateway.turns import Reply, Run
from bot.health.monitor import Monitor
from bot.locks import Locks
from bot.services import Service, Work, supervise
from bot.storage import database_url, open_store, prepare_tables
from bot.tasks import Activity, Tasks, keep_running
from i18n import tr
from memory import sessions
from memory.config import MemoryConfig
from memory.inbox import Turn
from memory.store import Store

log = logging.getLogger(__name__)
T = TypeVar("T")
RESCAN_SECONDS = 30  # a process that dies announces nothing
STOP_GRACE = 5


class App:
    def __init__(self, config: Config, store: Store, models: Models | None = None) -> None:
        """`models` are borrowed in place of the config's, and their owner closes them."""
        self.config = config
        self.home = config.home
        self.store = store
        self.redact = config.secrets.redact
        self.clustered = bool(database_url(config))
        self.chat_config = self.settings("chat", ChatConfig)
        self.memory_config = self.settings("memory", MemoryConfig)
        self.tasks = Tasks()
        self.activity = Activity()
        self.locks = Locks(self.home)

        self.vault = Vault(self.home)
        self.commands: Commands[App] = Commands(self, self.vault)
        self.handlers = Handlers()
        self.services: list[Work] = []
        self.terminal_address = ""  # under `mynah chat`, of the one chat that this process serves
        self.events = Events()
        self._provided: dict[object, Any] = {}

        self.access = Access.of(config)
        self.channels = Channels()
        self.rights = Rights(store, self.access, self.channels)
        self.admins = Admins(store, self.access, self.channels)
        self._build_agent(models)
        self._build_gateway()
        self.health = Monitor(config, store, self.channels, self.models, self.searcher, self.locks)

        self.plugins = list(plugins.plugins(config))
        prepare_tables(store, self.plugins)
        for extension in (*plugins.features_in_order(), *self.plugins):
            with plugins.blamed_on(extension.origin):
                extension.part("install").install(self)
        config.refuse_unknown_sections()

    def _build_agent(self, borrowed: Models | None) -> None:
        model = self.settings("model", ModelConfig)
        budget = self.settings("budget", BudgetConfig)
        self.models = borrowed or Models(
            model, budget, self.store, self.config.env, self.admins.notify, self._is_admin
        )
        meter = Meter(self.models.budget, model.prices)
        self.searcher = make_searcher(self.memory_config, self.store, meter, self.chat_config.language)
        self.disk = Disk(self.home, self.settings("disk", DiskConfig))
        allow_hosts = self.settings("web", WebConfig).allow_hosts
        self.sandbox = Sandbox(self.settings("sandbox", SandboxConfig), self.home, allow_hosts)
        agent = self.settings("agent", AgentConfig)
        self.agent = Agent(config=agent, toolbox=Toolbox(agent.disabled_tools), redact=self.redact)
        self.events.close.listen(self.searcher.close)
        if not borrowed:
            self.events.close.listen(self.models.close)

    def _build_gateway(self) -> None:
        store, chat = self.store, self.chat_config
        self.intake = Intake(self.access, self.commands, chat, self.commands.secrets)
        output = OutputFilter(self.config.secrets, self.agent.hooks)
        self.delivery = Delivery(store, self.home, self.channels, self.admins, output, self.activity)
        self.sessions = SessionManager(
            store, chat, self.handlers, self.commands, self._new_run, self.locks, self.activity
        )
        self.asker = Asker(
            self.admins, self.channels, self.commands, self.activity, self.agent.config.answer_seconds
        )
        self.responder = Responder(self.agent, self.models, self.home, chat, self.asker, self.events.message)
        self.handlers.add(MESSAGE, lambda run, _: self.responder.answer_message(run))
        self.handlers.add(COMMAND, self.commands.answer)
        self.handlers.add(deletions.DELETION, self._remove_deleted)
        self.handlers.add(DELETE_SECRET, self._delete_secret)
        self.events.reload.listen(self._read_access)

    @classmethod
    @asynccontextmanager
    async def open(cls, config: Config, models: Models | None = None) -> AsyncIterator["App"]:
        """An app that takes no turns until `start`."""
        with open_store(config) as store:
            app = cls(config, store, models)
            try:
                yield app
            finally:
                await app._close()

    def settings(self, section: str, shape: type[T]) -> T:
        return self.config.section(section, shape)

    def provide(self, interface: Callable[..., T], service: T) -> None:
        """Offer an object to other features, which ask for it by its class or protocol."""
        self._provided[interface] = service

    def get(self, interface: Callable[..., T]) -> T:
        """Raises `KeyError` if no feature provides it."""
        service: T = self._provided[interface]
        return service

    def find(self, interface: Callable[..., T]) -> T | None:
        return self._provided.get(interface)

    def channel(self, name: str) -> Channel:
        return self.channels.adapter(name)

    def connect(self, channel: Channel) -> ChannelRunner:
        runner = ChannelRunner(
            channel, self.store, self.intake, self.commands.menu, self.redact, self.delivery.note_bounce
        )
        self.channels[channel.name] = runner
        self.tasks.spawn(runner.supervise())
        return runner

    async def start(
        self,
        takes_turn: Callable[[str, str], bool],
        delivers: Callable[[str], bool],
        services: Sequence[Work] = (),
    ) -> None:
        """`takes_turn(source, lane)` and `delivers(address)` say which work is this process's."""
        self.sessions.start(takes_turn)
        self.delivery.start(delivers)
        await self._rescan()
        self.tasks.spawn(keep_running("following other processes", self._follow_other_processes))
        self.tasks.spawn(supervise(Service(self._rescan, every=RESCAN_SECONDS)))
        for service in services:
            self.tasks.spawn(supervise(service))

    async def reload(self) -> None:
        """Read the access lists and the context files again. Other settings need a restart."""
        await self.events.reload.emit()
        await self.store.write(sessions.end_epochs)

    def _new_run(self, turn: Turn, slots: SlotReservation) -> Run:
        stream = ReplyStream(turn, self.store, self.channels, self.delivery)
        seconds = self.agent.config.turn_seconds
        return Run(turn, slots, stream, self.store, self.rights, self.activity, self.redact, seconds)

    async def _remove_deleted(self, run: Run, deletion: deletions.Deletion) -> Reply:
        await deletions.remove(self.store, self.home, run.turn, deletion)
        return Reply()

    async def _delete_secret(self, run: Run, exposed: Exposed) -> Reply:
        address = Address.parse(run.turn.address)
        try:
            await self.channel(address.channel).delete_received(address, exposed.envelope)
        except ChannelError:
            return Reply(tr("I cannot delete your message here. Delete it yourself, as it holds a secret."))
        return Reply()

    async def _read_access(self) -> None:
        self.access.configure((await asyncio.to_thread(Config, self.home)).channels)

    async def _is_admin(self, account: int) -> bool:
        return (await self.store.read(self.access.person, account)).is_at_least("admin")

    async def _rescan(self) -> None:
        await self.delivery.rescan()
        await self.sessions.rescan()

    async def _follow_other_processes(self) -> None:
        async for _ in self.store.changes():
            await self._rescan()
            await self.events.foreign_write.emit()

    async def _close(self) -> None:
        await self.sessions.stop(STOP_GRACE)
        await self.delivery.stop(STOP_GRACE)
        await self.tasks.cancel()
        adapters = (runner.channel.close for runner in self.channels.values())
        for close in (*adapters, *reversed(self.events.close.listeners)):
            try:
                await close()
            except Exception:
                log.exception("something did not close cleanly")
        self.locks.release()
