from contextlib import closing

import pytest

from tests.cluster.nodes import node
from tests.harness import House
from tests.servers.matrix import MatrixServer
from tests.servers.model import DEFAULT_ANSWER
from tests.support import until


@pytest.mark.slow
async def test_an_encrypted_chat_goes_on_when_another_node_takes_the_channel(tmp_path, model, database):
    async with MatrixServer() as server:
        with closing(await House(tmp_path / "home", model, server, database=database).admit()) as house:
            leaving = node(house, serving=True)
            first = await leaving.__aenter__()
            await until(server.bot_has_keys)
            chat = await server.invite_bot("ann", is_direct=True)
            assert await house.ask("ann", "first", room=chat, mention=False) == DEFAULT_ANSWER
            async with node(house, serving=True) as second:
                assert first.holds("matrix") and not second.holds("matrix")
                await leaving.__aexit__(None, None, None)
                assert await house.ask("ann", "second", room=chat, mention=False) == DEFAULT_ANSWER
        stored = await server.call(server.keeper, "GET", f"rooms/{chat}/messages?dir=b&limit=500")
        assert {event["type"] for event in stored["chunk"] if "state_key" not in event} == {
            "m.room.encrypted"
        }
        assert server.violations == []
