"""The official SDKs judge both sides: the scripted server's streams, and Mynah's requests.

They take seconds to import, so only the worker that runs these tests does that.
"""

import pytest
from pydantic import TypeAdapter

from agent.models.types import Message
from tests.agent.models.rig import ask, every_protocol, results_for
from tests.servers.model import Reply

HELLO = [{"role": "user", "content": "Hi"}]


@every_protocol
@pytest.mark.parametrize("length", [False, True])
async def test_the_scripted_streams_pass_strict_validation(rig, protocol, length):
    import anthropic
    import openai

    server = await rig.server(protocol)
    server.script(
        Reply("Let me look.", [("weather", {"city": "Oslo"})], reasoning="Hm, well.", length=length)
    )
    options = {"api_key": "key", "max_retries": 0, "_strict_response_validation": True}
    if protocol == "anthropic":
        client = anthropic.AsyncAnthropic(base_url=server.url.removesuffix("/v1"), **options)
        call = client.messages.create(model="m", messages=HELLO, max_tokens=9, stream=True)
    elif protocol == "chat":
        client = openai.AsyncOpenAI(base_url=server.url, **options)
        call = client.chat.completions.create(model="m", messages=HELLO, stream=True)
    else:
        client = openai.AsyncOpenAI(base_url=server.url, **options)
        call = client.responses.create(model="m", input=HELLO, stream=True)
    async with client:
        events = [event.model_dump_json() async for event in await call]
    assert any(" look." in event for event in events)


def plain(value):
    """Pydantic checks an iterable only as it is read."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value if isinstance(value, str | int | float | None) else [plain(item) for item in value]


@every_protocol
async def test_requests_match_the_sdks_types(rig, tmp_path, protocol):
    from anthropic.types.message_create_params import MessageCreateParamsStreaming
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    params = {
        "chat": CompletionCreateParamsStreaming,
        "responses": ResponseCreateParamsStreaming,
        "anthropic": MessageCreateParamsStreaming,
    }
    server = await rig.server(protocol)
    models = rig.models(server.settings(provider="openai", protocol=protocol))
    (photo := tmp_path / "photo.png").write_bytes(b"pixels")
    history = [Message("user", "Hi"), Message("assistant", "Hello."), Message("user", "Look", [photo])]
    for reasoning in ("", "Hm." * (protocol != "chat")):  # OpenAI's own chat API sends no reasoning
        server.script(Reply("Looking.", [("weather", {"city": "Oslo"})], reasoning=reasoning))
        history.append(await ask(models, history))
        history += results_for(history[-1])
    await ask(models, history, effort="high", max_tokens=100, cache_key="chat", forbid_tools=True)
    adapter = TypeAdapter(params[protocol])
    for body in server.requests:
        assert plain(adapter.validate_python(body)) == body  # an unknown key would be dropped
