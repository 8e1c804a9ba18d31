"""Scheduled work through a real `mynah serve`, with all four platforms connected at once."""

import asyncio
import time
from contextlib import AsyncExitStack

import pytest
from sqlalchemy import update

from bot.config import Config
from bot.storage import open_store
from memory.ledger import REPEAT_NOTE
from memory.work.jobs import jobs
from tests.harness import House
from tests.servers.platforms import SERVERS
from tests.support import until


@pytest.mark.slow
async def test_a_reminder_a_digest_an_alert_and_its_recovery_each_arrive_once_despite_kills(tmp_path, model):
    healthy = tmp_path / "healthy"
    healthy.touch()
    async with AsyncExitStack() as stack:
        platforms = [await stack.enter_async_context(server()) for server in SERVERS.values()]
        house = await House(tmp_path / "home", model, *platforms).admit()
        check = {"name": "Boiler", "command": f"test -e {healthy}"}
        house.config["heartbeat"] = {"seconds": 0.3, "confirm": 1, "checks": [check]}
        await stack.enter_async_context(house.serve())

        async def prepare(platform):
            for text in ("Hello", "/remind in 1h take the cake out", "/digest every 1h"):
                await house.ask("ben", text, on=platform)

        async def arrived(name, words):
            shown = [await house.texts(name, on=platform) for platform in platforms]
            return [[text for text in texts if words in text] for texts in shown]

        async def everywhere(name, words):
            async def done():
                return all(await arrived(name, words))

            await until(done)

        await until(lambda: house.log.count("is receiving") >= 4)
        for platform in platforms:
            await house.ask("ann", "/help", on=platform)
        await asyncio.gather(*map(prepare, platforms))

        # Killed as the reminders are claimed and the fault is noticed. The digests fall due just after.
        due = time.time() + 1.5
        with open_store(Config(house.home)) as store, store.writing() as db:
            for kind, moment in (("message", due), ("digest", due + 0.5)):
                db.execute(update(jobs).where(jobs.c.kind == kind).values(next_run=moment))
        await until(lambda: time.time() >= due - 0.3)
        healthy.unlink()
        await until(lambda: house.query("select 1 from job_runs"))
        await house.restart()
        # And again while the digests are being written or sent.
        await until(lambda: len(house.query("select 1 from job_runs")) == 8)
        await house.restart()
        await everywhere("ann", "Boiler: It exited with 1")
        healthy.touch()
        await until(lambda: house.query("select 1 from checks where title = 'Boiler' and fault = ''"))
        await house.restart()

        expected = [("ben", "⏰ take the cake out"), ("ben", "Digest of 2 messages")]
        expected += [("ann", "Boiler: It exited with 1"), ("ann", "Well again: Boiler")]
        for name, words in expected:
            await everywhere(name, words)
        await until(
            lambda: house.is_quiet() and not house.query("select 1 from inbox where finished is null")
        )
        for name, words in expected:
            for first, *repeats in await arrived(name, words):
                assert len(repeats) <= 2 and all(REPEAT_NOTE in text for text in repeats), first
        assert house.query("select outcome from job_runs") == [("ok",)] * 8
