from contextlib import closing

import pytest

from bot.gateway.pacing import Bucket
from tests.harness import House
from tests.servers.platforms import SERVERS

UNPACED = {"telegram": {"paced": False}, "discord": {"paced": False}}


@pytest.fixture
async def anywhere(request, tmp_path, model, monkeypatch):
    """A house on the platform that the test's `on` names."""
    monkeypatch.setattr(Bucket, "delay", lambda *_: 0)
    async with SERVERS[request.param](**UNPACED.get(request.param, {})) as platform:
        if request.param == "slack":
            platform.api.enforces_rates = False
        with closing(House(tmp_path / "home", model, platform)) as house:
            yield await house.admit()
        assert not platform.violations
