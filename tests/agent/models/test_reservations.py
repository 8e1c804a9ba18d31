"""Calls at once, from several processes, against the caps."""

import asyncio
import math
import random
from contextlib import suppress

import pytest
from sqlalchemy import update

from agent.models.budget import CostEstimate
from agent.models.types import ModelError, ModelOutage, OverBudget, Spender, Usage
from bot.storage import open_postgres
from memory import people
from memory.identity import linking
from memory.models import reservations, usage
from memory.models.usage import Amount
from memory.store import Store
from tests.agent.models.rig import SPENDER, ask, every_protocol
from tests.servers.model import Reply
from tests.support import until

PRICES = {"test-model": {"input": 0, "output": 10}}  # the default bound costs $0.32
A_DOLLAR = CostEstimate(model="m", fixed=Amount(1))


def bound_of(body):
    return body.get("max_tokens") or body.get("max_completion_tokens") or body["max_output_tokens"]


async def spent(models, store, account=usage.INSTALL):
    await models.budget.settle()
    (total,) = await store.read(usage.totals, usage.today(), [account])
    return total.cost


@pytest.fixture
def other_store(rig, tmp_path, database):
    return rig.enter_context(open_postgres(database) if database else Store.open(tmp_path / "mynah.db"))


@pytest.mark.sqlite_only  # so that only the next line picks the databases
@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
@pytest.mark.parametrize("seed", range(4))
async def test_no_cap_is_passed_by_calls_at_once_from_two_processes(rig, store, other_store, seed):
    dice = random.Random(seed)
    server = await rig.server(dice.choice(["chat", "responses", "anthropic"]))

    async def respond(body):
        await asyncio.sleep(dice.random() / 50)
        output = dice.choice([bound_of(body), dice.randint(2, bound_of(body))])
        status = dice.choice([200] * 9 + [503])
        return Reply("Some words.", usage=(40, output, 0), status=status, cut=dice.random() < 0.1)

    server.respond = respond
    caps = {"install": dice.uniform(3, 5), "person": 1.5, "room": 2, "job": 0.5}
    settings = server.settings(prices={"test-model": {"input": 30, "output": 10}})
    processes = [rig.models(settings, caps, store=own) for own in (store, other_store)]

    async def call():
        room = dice.choice([None, 20, 21])
        whose = {"person": dice.randint(10, 14), "room": room, "job": dice.choice([None, None, 7])}
        spender = Spender(purpose="chat", scope=2, guest=dice.random() < 0.3, **whose)
        with suppress(ModelError, TimeoutError):
            async with asyncio.timeout(dice.choice([dice.random() / 10, 30, 30])):
                await ask(dice.choice(processes), spender=spender)

    await asyncio.gather(*(call() for _ in range(80)))
    for models in processes:
        await models.budget.settle()
    totals = await store.read(usage.all_totals, usage.today())
    assert 0.9 < max(map(processes[0].budget.share, totals)) <= 1 + 1e-6
    assert await store.read(reservations.held, usage.today(), [usage.INSTALL]) == [Amount()]
    (line,) = await store.read(usage.report, "day", usage.today())
    assert line.cost == pytest.approx(await spent(processes[0], store))


async def test_a_crowd_that_fits_waits_and_is_all_answered(rig):
    server = await rig.server()
    models = rig.models(server.settings(prices=PRICES), {"install": 5})
    crowd = (Spender(purpose="chat", scope=n, person=n) for n in range(10, 210))
    await asyncio.gather(*(ask(models, spender=spender) for spender in crowd))
    assert len(server.requests) == 200 and not rig.notices


async def test_one_persons_waiting_calls_hold_up_nobody_else(rig):
    server, go_on = await rig.server(), asyncio.Event()
    server.script(Reply("Slow.", stall=go_on))
    models = rig.models(server.settings(prices=PRICES), {"person": 0.33})
    theirs = asyncio.gather(*(ask(models) for _ in range(3)))
    await until(lambda: server.streaming)
    await ask(models, spender=Spender(purpose="chat", scope=9, person=9))
    assert len(server.requests) == 2
    go_on.set()
    await theirs


@every_protocol
async def test_near_a_cap_the_bound_shrinks_and_a_cut_reply_says_so(rig, protocol):
    server = await rig.server(protocol)
    server.script(Reply("Once upon", length=True, usage=(10, 2000, 0)))
    models = rig.models(server.settings(prices=PRICES), {"person": 0.02})
    assert "cut short" in (await ask(models)).text
    assert bound_of(server.requests[0]) == 2000
    with pytest.raises(OverBudget):
        await ask(models)


async def test_a_silent_process_is_written_off_and_corrected_if_it_returns(rig, store, monkeypatch):
    monkeypatch.setattr("agent.models.budget.RENEW_SECONDS", 0.01)
    server = await rig.server()
    stalled, living = (rig.models(server.settings(), {"person": 1.5}) for _ in range(2))
    async with stalled.budget.reserve(SPENDER, A_DOLLAR) as reservation:
        stalled.budget._open.clear()
        await store.write(lambda db: db.execute(update(reservations.reservations).values(expires=1)).close())
        with pytest.raises(OverBudget):
            async with living.budget.reserve(SPENDER, A_DOLLAR):
                pass
        assert await spent(living, store, "person:2") == 1
        reservation.charge(Amount(0.25), Usage())
    assert await spent(stalled, store, "person:2") == 0.25
    (line,) = await store.read(usage.report, "day", usage.today())
    assert (line.calls, line.cost) == (1, 0.25)


async def test_spending_follows_accounts_through_linking_and_unlinking(rig, store):
    _, models = await rig.pair()
    first, second = [(await store.write(people.add, "telegram", name, name)).scope for name in "ab"]
    await store.write(usage.add, usage.today(), usage.accounts(second), Amount(9.5))
    await store.write(linking.link, first, second)
    with pytest.raises(OverBudget):
        await models.budget.check(Spender(purpose="chat", scope=first, person=first), A_DOLLAR)
    await store.write(linking.unlink, second)
    assert [await spent(models, store, f"person:{scope}") for scope in (first, second)] == [0, 9.5]


async def test_guests_together_get_a_part_of_a_rooms_cap(rig):
    _, models = await rig.pair()
    served = 0
    with suppress(OverBudget):
        for guest in range(10, 20):
            spender = Spender(purpose="chat", scope=5, person=guest, room=5, guest=True)
            async with models.budget.reserve(spender, A_DOLLAR) as reservation:
                reservation.charge(Amount(1), Usage())
                served += 1
    assert served == 3
    await models.budget.check(Spender(purpose="chat", scope=5, person=2, room=5), A_DOLLAR)


@pytest.mark.parametrize("fault", ["status", "refused", "silence"])
async def test_an_outage_costs_at_most_one_prompt(rig, store, fault):
    server = await rig.server()
    server.respond = lambda body: Reply(status=503) if fault == "status" else asyncio.sleep(5)
    models = rig.models(server.settings(prices=PRICES, timeout=0.1, context=99_000), {"install": math.inf})
    if fault == "refused":
        await server._runner.shutdown()
        for site in list(server._runner.sites):
            await site.stop()
    for _ in range(2):
        with pytest.raises(ModelOutage):
            await ask(models)
    await models.budget.settle()
    lines = await store.read(usage.report, "day", usage.today())
    assert sum(line.calls for line in lines) == (fault == "silence")
