from collections import Counter

import pytest

from bot.features.app.visits import Visit
from bot.web import chat
from tests.privacy import phones
from tests.privacy.life import Life
from tests.privacy.oracle import Objection

STEPS = 150


async def test_the_promises_hold_whatever_people_do_in_the_app():
    tally = Counter()
    await Life(1, tally, with_app=True).live(STEPS)
    assert (+tally).keys() >= {action.__name__ for action in phones.ACTIONS}


async def test_it_fails_if_the_app_shows_another_chat(monkeypatch):
    monkeypatch.setattr(Visit, "address", property(lambda visit: chat.address_of(visit.actor.id + 1)))
    with pytest.raises(Objection, match="leak"):
        await Life(1, Counter(), with_app=True).live(STEPS)
