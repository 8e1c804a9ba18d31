import pytest

from tests.bot.lists.helpers import press
from tests.servers.platforms import SERVERS
from tests.support import until


def on(*platforms):
    return pytest.mark.parametrize("anywhere", platforms or list(SERVERS), indirect=True)


async def press_when_shown(house, label, name="ann"):
    """On Matrix a message's buttons follow it."""
    chat = await house.platform.direct_chat(name)

    async def is_shown():
        return any(label in shown.buttons for shown in await house.platform.shown(chat))

    await until(is_shown)
    return await press(house, name, label)
