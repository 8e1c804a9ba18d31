"""Each platform shows speech as a voice note of its own kind, or as a file where it has none."""

from contextlib import closing

import pytest

from memory import outbox
from memory.outbox import OutboxMessage
from tests.harness import House
from tests.servers.platforms import SERVERS
from tests.speech import tone
from tests.support import until


@pytest.mark.parametrize(
    ("name", "forbidden", "is_note"),
    [("discord", False, True), ("discord", True, False), ("matrix", False, True), ("slack", False, False)],
)
async def test_speech_arrives(tmp_path, model, name, forbidden, is_note):
    async with SERVERS[name]() as server:
        server.forbids_voice = forbidden
        with closing(await House(tmp_path / "home", model, server).admit()) as house:
            (house.home / "voice.ogg").write_bytes(tone(2))
            async with house.app() as app:
                await house.ask("ben", "Hello")
                ((address,),) = house.query(
                    "select address from inbox where kind = 'message' and state = 'done'"
                )
                speech = OutboxMessage(address=address, text="", file="voice.ogg", voice=True)
                await app.store.write(outbox.add, speech)

                async def files():
                    return [one for one in await server.shown(await server.direct_chat("ben")) if one.files]

                (shown,) = await until(files)
        assert (shown.files, shown.voice, server.violations) == ({"voice.ogg": tone(2)}, is_note, [])
