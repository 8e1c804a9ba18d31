import pytest
import time_machine

from tests.bot.fortnight.play import FIRST_DAY
from tests.bot.rooms.conftest import anywhere

__all__ = ["anywhere"]


@pytest.fixture
def clock():
    """Ask for it before the platform, whose ids hold the time."""
    with time_machine.travel(FIRST_DAY.timestamp()) as traveller:
        yield traveller
