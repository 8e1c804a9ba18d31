from collections import Counter

import pytest

from bot.features.app.visits import Visit
from bot.web import chat
from tests.privacy import phones
from tests.privacy.life import Life, live_through
from tests.privacy.oracle import Objection

STEPS = 150


@pytest.mark.slow
async def test_the_promises_hold_whatever_people_do_in_the_app():
    tally = Counter()
    lives = (Life(seed, tally, with_app=True) for seed in range(1, 20, 4))
    await live_through(lives, [action.__name__ for action in phones.ACTIONS])


@pytest.mark.slow
async def test_it_fails_if_the_app_shows_another_chat(monkeypatch):
    monkeypatch.setattr(Visit, "address", property(lambda visit: chat.address_of(visit.actor.id + 1)))
    with pytest.raises(Objection, match="leak"):
        for seed in range(1, 20, 4):
            await Life(seed, Counter(), with_app=True).live(STEPS)
