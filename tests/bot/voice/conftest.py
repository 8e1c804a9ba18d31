import pytest

from tests.servers.speech import SpeechServer


@pytest.fixture
async def speech(house):
    async with SpeechServer() as server:
        house.config |= server.settings()
        yield server
