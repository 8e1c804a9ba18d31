from collections import Counter

import pytest

from bot.config.vault import Vault
from memory.identity import connections
from tests.privacy import accounts
from tests.privacy.life import STEPS, Life, live_through
from tests.privacy.oracle import Objection


@pytest.fixture(scope="module")
def servers():
    with accounts.running_servers() as started:
        yield started


@pytest.mark.slow
async def test_the_promises_hold_whatever_people_do_with_their_accounts(servers):
    tally = Counter()
    lives = (Life(seed, tally, servers) for seed in range(3, 20, 4))
    await live_through(lives, [action.__name__ for action in accounts.ACTIONS], at_least=2)


@pytest.mark.slow
async def test_it_fails_if_a_connection_serves_everybody(servers, monkeypatch):
    monkeypatch.setattr(connections, "in_reach", lambda db, *_: connections.owned_by(db, range(99)))
    with pytest.raises(Objection, match="leak"):
        await Life(3, Counter(), servers).live(STEPS)


@pytest.mark.slow
async def test_it_fails_if_a_secret_is_stored_as_it_is(servers, monkeypatch):
    for name in ("encrypt", "decrypt"):
        monkeypatch.setattr(Vault, name, lambda _, text: text)
    with pytest.raises(Objection, match="secret"):
        await Life(3, Counter(), servers).live(STEPS)
