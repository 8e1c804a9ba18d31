"""Drives the terminal channel: hands it the operator's lines, and waits for what follows from each."""

import asyncio
import signal
import sys
from itertools import count
from typing import Self

import click

from adapters.terminal import Screen, Terminal
from agent.models.providers import EMBEDDED
from bot.app import App
from bot.services import Runs, running
from memory import lanes
from memory.inbox import BACKGROUND
from memory.scopes import OPERATOR
from memory.work import jobs
from scheduler.zones import host_zone


class Console:
    def __init__(self, app: App, terminal: Terminal) -> None:
        self._app = app
        self.terminal = terminal
        self.interrupted = False
        self._address = str(terminal.address)
        self._lanes = (self._address, lanes.immediate(self._address))
        self._runner = app.connect(terminal)

    @classmethod
    async def open(cls, app: App, screen: bool, *, background: bool) -> Self:
        """Each process has a chat of its own, so that it neither takes nor prints another's turns."""
        background = background and not app.clustered  # there, they are left to the nodes
        chats = (f"main{number if number > 1 else ''}" for number in count(1))
        chat = next(chat for chat in chats if app.locks.take(f"terminal-{chat}"))
        console = cls(app, (Screen if screen else Terminal)(chat, app.home, host_zone()))
        await app.models.prepare(lambda line: click.echo(line, err=True))
        app.terminal_address = console._address
        await app.start(
            takes_turn=lambda source, lane: (
                lane in console._lanes or (background and (source == BACKGROUND or console._is_own_job(lane)))
            ),
            delivers=lambda address: address == console._address,
            services=running(app.services, Runs.ALSO_IN_CHAT) if background else (),
        )
        await console._settle()
        return console

    async def say(self, text: str) -> None:
        """Returns when the reply is shown, or when the turn has asked something. Ctrl-C stops the turn."""
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGINT, lambda: self._app.tasks.spawn(self._interrupt()))
        try:
            await self._runner.accept([self.terminal.envelope(text)])
            await self._settle()
        finally:
            loop.remove_signal_handler(signal.SIGINT)

    async def converse(self) -> None:
        from prompt_toolkit import PromptSession
        from prompt_toolkit.completion import WordCompleter
        from prompt_toolkit.history import FileHistory
        from prompt_toolkit.patch_stdout import patch_stdout

        app = self._app

        class History(FileHistory):
            def store_string(self, string: str) -> None:
                with app.store.reading() as db:
                    if not app.intake.secrets.command_with_secret(db, OPERATOR, string.strip()):
                        super().store_string(string)

        names = [f"/{command.name}" for command in self._app.commands.listed()]
        session: PromptSession[str] = PromptSession(
            history=History(app.home / "history"),
            completer=WordCompleter([*names, "/quit"], sentence=True),
            complete_while_typing=False,
        )
        click.echo("Ask me anything. /help lists the commands, Ctrl-C stops a reply, and Ctrl-D quits.\n")
        if self._app.models.main.provider is EMBEDDED and "warm" in self._app.commands:
            await self._runner.accept([self.terminal.envelope("/warm")])  # it runs while the user types
        while True:
            try:
                with patch_stdout(raw=True):
                    line = await session.prompt_async("> ")
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            if line.strip().lower() in ("/quit", "/exit"):
                return
            if line.strip():
                await self.say(line)

    async def follow_pipe(self) -> None:
        while line := await asyncio.to_thread(sys.stdin.buffer.readline):
            if text := line.decode("utf-8-sig", errors="replace").strip():
                await self.say(text)

    def _is_own_job(self, lane: str) -> bool:
        if (number := lanes.job_id(lane)) is None:
            return lane == lanes.notice(self._address)
        with self._app.store.reading() as db:
            job = jobs.get(db, number)
        return job is not None and job.address == self._address

    async def _interrupt(self) -> None:
        self.interrupted = True
        await self._runner.accept([self.terminal.envelope("/stop")])

    async def _settle(self) -> None:
        app = self._app
        await app.activity.until(
            lambda: all(map(app.sessions.settled, self._lanes)) and not app.delivery.busy(self._address)
        )
        if isinstance(self.terminal, Screen):
            self.terminal.end_preview()
