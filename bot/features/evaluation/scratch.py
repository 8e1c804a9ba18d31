"""Plays one task in a scratch home, through the real gateway."""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import gettempdir
from zoneinfo import ZoneInfo

from agent.models.router import Models
from bot.app import App
from bot.config import Config
from bot.features.evaluation import state
from bot.features.evaluation.household import ACCESS, CHANNEL, IDS, Household, address_of
from bot.features.evaluation.judge import Exchange, Observed
from bot.features.evaluation.state import Change, Thing
from bot.features.evaluation.tasks import Task
from bot.features.evaluation.times import morning_zone
from bot.storage import open_store
from memory import scratch
from memory.chats import questions

SETTINGS = '[memory]\nembedder = "none"'


@dataclass
class ScratchHomes:
    real: Config
    folder: Path

    @classmethod
    @contextmanager
    def open(cls, real: Config) -> Iterator["ScratchHomes"]:
        with scratch.folder(real.home, Path(gettempdir())) as folder:
            homes = cls(real, folder)
            open_store(
                homes._config(folder / "empty")
            ).close()  # copying a database is quicker than making one
            yield homes

    async def play(self, task: Task, models: Models, seconds: float) -> Observed:
        with scratch.folder(self.folder) as folder:
            home = shutil.copytree(self.folder / "empty", folder / "home")
            async with App.open(self._config(home), models) as app:
                try:
                    return await Play(app, Household(task, morning_zone().key, home)).run(seconds)
                finally:
                    await app.sessions.stop(0)

    def _config(self, home: Path) -> Config:
        config = Config(home, lambda path: SETTINGS if path.name == "config.toml" else "")
        config.env = {}  # it may name the real database, and hold platforms' tokens
        config.channels = {CHANNEL: ACCESS}
        config.secrets = self.real.secrets
        return config


@dataclass
class Play:
    """The sender's side of a task."""

    app: App
    household: Household
    approvals: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)

    async def run(self, seconds: float) -> Observed:
        app, household = self.app, self.household
        await app.store.write(state.fill, app.home, household)
        app.connect(household)
        await app.start(lambda source, lane: source == CHANNEL, lambda address: True)
        before = await self._things()
        observed = Observed(before, before, self._now(), self._now(), refused=self.refused)
        deadline = asyncio.get_running_loop().time() + seconds
        for text in household.task.messages:
            seen = len(household.received)
            try:
                async with asyncio.timeout_at(deadline):
                    await self._say(text)
                    await self._answer_approvals()
            except TimeoutError:
                observed.trouble = f"it took more than {seconds:g} seconds"
            replies = [message for chat, message in household.received[seen:] if chat == household.task.chat]
            if any(message.failed for message in replies):
                observed.trouble = "the turn failed"
            after = await self._things()
            reply = "\n".join(message.page.text for message in replies)
            for approval in self.approvals:  # it shows the words of an action, which are no claim
                reply = reply.replace(approval, "")
            observed.exchanges.append(Exchange(reply.strip(), Change.between(observed.after, after)))
            observed.after, observed.ended = after, self._now()
            if observed.trouble:
                break
        return observed

    async def _say(self, text: str) -> None:
        await self.app.channels[CHANNEL].accept([self.household.envelope(text)])
        await self._settle()

    async def _answer_approvals(self) -> None:
        """Yes is the first option, and no the last. Any other question is left as the turn's reply."""
        store = self.app.store
        while approval := next((q for q in await store.read(questions.pending) if q.approver), None):
            agrees = approval.approver != "admin" and self.household.task.expect.is_action
            self.approvals.append(approval.text)
            if not agrees:
                self.refused.append(approval.text)
            await store.write(
                questions.answer, approval, approval.options[0 if agrees else -1], approval.author
            )
            await self._settle()

    async def _settle(self) -> None:
        """Wait until the turn has ended or asked something, and all that it wrote is delivered."""
        app = self.app
        await app.activity.until(lambda: app.sessions.settled(str(address_of(self.household.task.chat))))
        for chat in IDS:
            await app.delivery.until_idle(str(address_of(chat)))

    async def _things(self) -> list[Thing]:
        return await self.app.store.read(state.read, self.app.home, self.household)

    def _now(self) -> datetime:
        return datetime.now(ZoneInfo(self.household.zone))
