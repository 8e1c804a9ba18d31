"""Nothing scripted: a real `mynah serve`, the embedded model, a real Synapse and a second nio client."""

import pytest

from adapters.markdown import parse
from tests.harness import House
from tests.local_models import TINY_CHAT, require_model
from tests.servers.matrix import MatrixServer
from tests.support import until


@pytest.mark.slow
async def test_an_encrypted_conversation_with_the_embedded_model_goes_on_after_a_kill(tmp_path, model):
    await require_model(TINY_CHAT)
    async with MatrixServer() as server:
        house = await House(tmp_path / "home", model, server).admit()
        house.config["model"] = {"name": f"local/{TINY_CHAT}", "max_output": 40}
        async with house.serve():
            await until(server.bot_has_keys)
            chat = await server.invite_bot("ann", is_direct=True)
            first = await house.ask("ann", "What is the capital of France?", room=chat, mention=False)
            await house.restart()
            second = await house.ask("ann", "What is the capital of Italy?", room=chat, mention=False)
        # The model samples its words, so they are compared with the transcript.
        said = [row.text for row in house.query("select text from messages where role = 'assistant'")]
        assert len(said) >= 2 and first.startswith(parse(said[0]).text) and parse(said[-1]).text in second
        stored = await server.call(server.keeper, "GET", f"rooms/{chat}/messages?dir=b&limit=500")
        assert {event["type"] for event in stored["chunk"] if "state_key" not in event} == {
            "m.room.encrypted"
        }
        assert server.violations == []
