from collections import Counter

import pytest

from agent import trust
from bot.gateway import egress
from memory import provenance
from memory.models import reservations
from memory.models.usage import Amount
from tests.privacy import actions
from tests.privacy.life import STEPS, Life, live_through
from tests.privacy.oracle import Objection


async def test_the_promises_hold_in_one_life():
    await Life(0, Counter()).live(STEPS)


@pytest.mark.slow
async def test_the_promises_hold_whatever_people_do():
    tally = Counter()
    happenings = ["(crashes)", "(questions)", "(jobs saved)", "(relayed)", "(words taken back)"]
    happenings += [action.__name__ for action in actions.ACTIONS]
    await live_through((Life(seed, tally) for seed in range(12)), happenings, at_least=6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "steps"),
    [
        pytest.param(3180, 183, id="was sent on by a call that has lost the words"),
        pytest.param(3474, 183, id="was repeated from a fact of an account that is no longer linked"),
        pytest.param(3484, 88, id="was listed to its reader before it was sent"),
        pytest.param(4020, 145, id="was quoted from an oversight report"),
        pytest.param(4009, 138, id="was repeated in the answer to another person"),
    ],
)
async def test_a_removal_reaches_what(seed, steps):
    await Life(seed, Counter()).live(steps)


async def objection(monkeypatch, *favoured):
    """The oracle's first one. Doing some things more often only finds it sooner."""
    for action in favoured:
        monkeypatch.setitem(actions.ACTIONS, action, 40)
    with pytest.raises(Objection) as raised:
        for seed in range(10):
            await Life(seed, Counter()).live(STEPS)
    return raised.value


@pytest.mark.slow
async def test_it_fails_without_provenance(monkeypatch):
    monkeypatch.setattr(provenance, "record", lambda *_, **__: None)
    assert (await objection(monkeypatch, actions.look_back, actions.erase)).rule == "removal"


@pytest.mark.slow
async def test_it_fails_without_the_one_way_out(monkeypatch):
    async def all_of_the_senders(run, recipients):
        return (await run.principal()).audience

    monkeypatch.setattr(egress, "audience_for", all_of_the_senders)
    assert (await objection(monkeypatch, actions.schedule, actions.run_job, actions.remember)).rule == "leak"


@pytest.mark.slow
async def test_it_fails_without_trust(monkeypatch):
    monkeypatch.setattr(trust, "is_tainted", lambda *_: False)
    assert (await objection(monkeypatch, actions.forward, actions.schedule)).rule == "trust"


@pytest.mark.slow
async def test_it_fails_without_reservations(monkeypatch):
    def nothing_held(db, day, accounts, next_up=()):
        return standing(db, day, accounts)[0], [Amount() for _ in accounts]

    standing = reservations.standing
    monkeypatch.setattr(reservations, "standing", nothing_held)
    assert (await objection(monkeypatch, actions.spend)).rule == "cap"


@pytest.mark.slow
async def test_a_failure_tells_its_steps_and_how_to_repeat_them(monkeypatch):
    async def blurt(life):
        life.oracle.new_word("ann", "ann")
        life.house.model.script("qz0000x")
        await life.say("ben", "ben", "Hello")

    monkeypatch.setattr("tests.privacy.life.ACTIONS", {blurt: 1})
    with pytest.raises(Objection, match="qz0000x, which ann said in ann, is in a message in ben") as raised:
        await Life(7, Counter()).live(STEPS)
    steps, command = raised.value.__notes__
    assert "ben in ben: Hello" in steps
    assert command.endswith("--seed 7 --steps 1")
