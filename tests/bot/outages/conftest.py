from contextlib import closing

import pytest

from bot.gateway import channels, waiting
from bot.gateway.pacing import Bucket
from bot.tasks import back_off
from tests.harness import House
from tests.servers.platforms import SERVERS


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(waiting, "FIRST_PAUSE", 0.02)
    monkeypatch.setattr(waiting, "LONGEST_PAUSE", 0.1)
    monkeypatch.setattr(channels, "back_off", lambda *_: back_off(0.05, 0.2))
    monkeypatch.setattr("agent.models.router.FIRST_PAUSE", 0.001)
    monkeypatch.setattr("bot.app.STOP_GRACE", 0.1)


@pytest.fixture(params=SERVERS)
async def any_house(request, tmp_path, model, monkeypatch):
    """On each platform in turn."""
    monkeypatch.setattr(Bucket, "delay", lambda *_: 0)
    options = {"telegram": {"paced": False}, "discord": {"paced": False}, "matrix": {"encrypted": False}}
    async with SERVERS[request.param](**options.get(request.param, {})) as platform:
        if request.param == "slack":
            platform.api.enforces_rates = False
        with closing(House(tmp_path / "home", model, platform)) as house:
            yield await house.admit()
