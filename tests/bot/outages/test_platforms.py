"""A platform that fails delays messages; it loses none, and repeats few."""

import asyncio
import time

import pytest
from sqlalchemy import update

from adapters.channel import OutcomeUnknown, Unreachable
from bot.gateway import delivery
from memory import inbox, outbox
from memory.ledger import REPEAT_NOTE
from memory.work import jobs
from scheduler import jobs as manage
from scheduler.config import JobsConfig
from tests.bot.scheduled.helpers import history
from tests.harness import House
from tests.servers.discord import DiscordServer
from tests.servers.model import DEFAULT_ANSWER, Reply
from tests.servers.telegram import Refusal, TelegramServer
from tests.support import until


def count_probes(app, name):
    channel, probes = app.channel(name), []
    probe = channel.probe

    async def counted(address):
        probes.append(address)
        await probe(address)

    channel.probe = counted
    return probes


async def remind(house, text):
    await house.ask("ben", f"{'/' if house.platform.name in ('telegram', 'discord') else '!'}remind {text}")


async def run_job(app, job=1):
    await app.store.write(lambda db: manage.run_now(db, jobs.get(db, job), time.time()))

    async def has_run():
        return not await app.store.read(inbox.unfinished)

    await until(has_run)


def age(db, seconds):
    times = {name: outbox.outbox.c[name] - seconds for name in ("created", "waiting_since")}
    db.execute(update(outbox.outbox).where(outbox.PENDING).values(times))


@pytest.mark.parametrize("status", [403, 404, 500, 502])
async def test_a_reply_outlasts_an_outage_and_arrives_once(any_house, status):
    house, platform = any_house, any_house.platform
    async with house.app() as app:
        await house.ask("ben", "Before")
        probes = count_probes(app, platform.name)
        house.model.script(Reply("During"))
        platform.fail(status)
        await platform.say("ben", "And now?")
        await until(lambda: len(probes) > 6)
        platform.fail(0)
        await until(house.is_quiet)
    _, reply = await house.texts("ben")
    assert reply in ("During", f"During\n\n{REPEAT_NOTE}")
    assert platform.violations == []


async def test_after_an_outage_the_reply_goes_first_and_a_reminders_runs_arrive_as_one(any_house):
    house, platform = any_house, any_house.platform
    async with house.app() as app:
        await remind(house, "every 1h drink water")
        platform.fail(502)
        for _ in range(24):
            await run_job(app)
        await platform.say("ben", "Hello?")
        await until(lambda: house.query("select 1 from outbox where finished is null and not bulk"))
        platform.fail(0)
        await until(house.is_quiet)
        assert history(app, 1) == [("ok", "merged")] * 23 + [("ok", "delivered")]
    assert (await house.texts("ben"))[1:] == [
        DEFAULT_ANSWER,
        "⏰ drink water\n\n(I am late: this was due 24 times.)",
    ]


async def test_a_reminder_that_waited_for_hours_says_so_also_after_a_restart(house):
    async with house.app() as app:
        await remind(house, "every 1d pills")
        house.platform.fail(503)
        await run_job(app)
        await until(lambda: house.query("select 1 from outbox where waiting_since is not null"))
        await app.store.write(age, 23.5 * 3600)
    house.platform.fail(0)
    async with house.app():
        await until(house.is_quiet)
    assert (await house.texts("ben"))[-1] == "⏰ pills\n\n(I am late by 23 hours.)"


async def test_after_a_day_the_admins_are_told_and_the_job_is_not_blamed(house, monkeypatch):
    monkeypatch.setattr(delivery, "SHORTEST_OUTAGE", 0)
    monkeypatch.setattr("bot.gateway.waiting.DELIVERY", delivery.waiting.Wait(0.2))
    call = house.platform._call

    def down_for_ben(method, params):
        if params.get("chat_id") == 1002:
            raise Refusal(502, "Bad Gateway", fair=True)
        return call(method, params)

    async with house.app() as app:
        await remind(house, "every 1d a secret")
        house.platform._call = down_for_ben
        for _ in range(app.settings("jobs", JobsConfig).pause_after + 1):
            await run_job(app)
            await until(house.is_quiet)
        job = await app.store.read(jobs.get, 1)
        assert await app.store.read(manage.failures_in_a_row, job, 5) == []
    (alert,) = await house.texts("ann")
    assert "to Ben" in alert and "for a day" in alert and "502" in alert and "secret" not in alert


async def test_a_refusal_is_final_and_alerts_the_admins_once(house):
    async with house.app() as app:
        await remind(house, "every 1d pills")
        for _ in range(2):
            house.platform.faults["sendmessage"] = [403]
            await run_job(app)
            await until(house.is_quiet)
    assert len(await house.texts("ann")) == 1 and len(await house.texts("ben")) == 1


def spoil(app, word, error, *, arrives):
    channel = app.channel("telegram")
    send = channel.send

    async def spoilt(address, message):
        if word not in message.page.text:
            return await send(address, message)
        if arrives:
            await send(address, message)
        raise error

    channel.send = spoilt


async def test_a_message_that_is_never_confirmed_is_repeated_three_times_while_others_arrive(
    house, monkeypatch
):
    monkeypatch.setattr(delivery, "BACK_OFF_FACTOR", 1)
    house.model.script(Reply("Spoilt"))
    async with house.app() as app:
        spoil(app, "Spoilt", OutcomeUnknown("no answer"), arrives=True)
        link = app.channels["telegram"]
        can_send = link.can_send

        async def busy_elsewhere(*arguments):
            await app.store.write(outbox.add, outbox.OutboxMessage(address="telegram:1003", text="News"))
            await until(lambda: not app.delivery.busy("telegram:1003"))
            return await can_send(*arguments)

        link.can_send = busy_elsewhere
        await house.ask("ben", "Hello")
    assert await house.texts("ben") == ["Spoilt"] + [f"Spoilt\n\n{REPEAT_NOTE}"] * 3
    assert "may have arrived" in (await house.texts("ann"))[0]


async def test_a_message_that_keeps_failing_does_not_hold_up_its_chat(house, monkeypatch):
    monkeypatch.setattr(delivery, "LONGEST_HOLD_UP", 0.1)
    house.model.script(Reply("Spoilt"))
    async with house.app() as app:
        spoil(app, "Spoilt", Unreachable("a proxy chokes on it"), arrives=False)
        await house.platform.say("ben", "One")
        await until(lambda: house.query("select 1 from outbox"))
        assert await house.ask_meanwhile("ben", "Two") == DEFAULT_ANSWER
        del app.channel("telegram").send

        async def sent():
            await app.delivery.rescan()
            return house.is_quiet()

        await until(sent)
    assert await house.texts("ben") == [DEFAULT_ANSWER, "Spoilt"]


@pytest.mark.parametrize("status", [401, 404])
async def test_a_channel_comes_back_after_answers_that_look_final(any_house, status):
    house, platform = any_house, any_house.platform
    platform.fail(status, receiving=True)
    async with house.app() as app:
        link = app.channels[platform.name]
        await until(lambda: link.trouble)
        await asyncio.sleep(0.2)
        platform.fail(0)
        await until(lambda: not link.fault)
        assert await house.ask("ben", "Hello") == DEFAULT_ANSWER


async def test_a_new_telegram_bots_messages_are_not_taken_for_repeats(house, monkeypatch):
    async with house.app():
        await house.ask("ben", "First", date=1_800_000_000)
    monkeypatch.setattr("tests.servers.telegram.TOKEN", "777:another-bot")
    async with TelegramServer(paced=False) as other:
        second = await House(house.home, house.model, other).admit()
        async with second.app():
            assert await second.ask("ben", "Second", date=1_800_000_000) == DEFAULT_ANSWER
        second.close()


async def test_a_reminder_follows_its_owner_to_a_new_discord_bots_chat(tmp_path, model):
    async with DiscordServer(paced=False) as discord:
        house = await House(tmp_path / "home", model, discord).admit()
        async with house.app():
            await remind(house, "every 1d pills")
        await discord.replace_bot()
        await house.admit()
        await discord.say("ben", "Are you the new one?")
        async with house.app() as app:
            await until(lambda: house.texts("ben"))
            await run_job(app)
            await until(house.is_quiet)
        house.close()
        assert await house.texts("ben") == [DEFAULT_ANSWER, "⏰ pills"]


async def test_a_file_that_cannot_be_fetched_yet_is_read_when_the_platform_is_back(house, monkeypatch):
    monkeypatch.setattr("bot.features.media.attachments.DOWNLOAD_PAUSES", ())
    house.platform.faults["getfile"] = [502] * 3
    async with house.app():
        notice, answer = (await house.ask("ben", "Read this", file=("a.txt", b"on paper"))).split("\n")
    assert "cannot read a.txt yet" in notice and answer == DEFAULT_ANSWER
    assert "on paper" in str(house.model.requests[-1])
    assert len(list(house.home.glob("workspaces/*/attachments/*/*"))) == 1
