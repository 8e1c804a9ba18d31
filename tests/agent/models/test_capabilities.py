import time

import msgspec
import pytest

from agent.models.catalog import look_up
from agent.models.config import ModelChoice, ModelConfig
from agent.models.failures import OVERFLOW, classify
from agent.models.providers import PROVIDERS, resolve
from agent.models.types import ContextOverflow, ModelConfigError
from memory.models import capabilities
from tests.agent.models.rig import ask
from tests.servers.model import Reply
from tests.support import until

KEYS = {provider.keys[0]: f"{name}-key" for name, provider in PROVIDERS.items() if provider.keys}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"name": "openai/gpt-5"}, "https://api.openai.com/v1 gpt-5 responses openai-key"),
        ({"name": "claude-x"}, "https://api.anthropic.com/v1 claude-x anthropic anthropic-key"),
        ({"name": "openrouter/openai/x"}, "https://openrouter.ai/api/v1 openai/x chat openrouter-key"),
        (
            {"name": "anthropic/x", "base_url": "https://openrouter.ai"},
            "https://openrouter.ai/api/v1 anthropic/x chat openrouter-key",
        ),
        ({"name": "ollama/qwen3:8b"}, "http://127.0.0.1:11434/v1 qwen3:8b chat"),
        (
            {"name": "openai/x", "base_url": "https://api.openai.com.example/v1/"},
            "https://api.openai.com.example/v1 openai/x chat",
        ),
        ({"name": "x", "base_url": " http://box:1/v1/chat/completions"}, "http://box:1/v1 x chat"),
        (
            {"name": "x", "base_url": "https://api.deepseek.com/anthropic"},
            "https://api.deepseek.com/anthropic/v1 x anthropic deepseek-key",
        ),
        (
            {"name": "bedrock/anthropic.claude-x"},
            "https://bedrock-mantle.eu-west-1.api.aws/anthropic/v1 anthropic.claude-x anthropic bedrock-key",
        ),
        (
            {"name": "bedrock/openai.gpt-oss-120b"},
            "https://bedrock-mantle.eu-west-1.api.aws/v1 openai.gpt-oss-120b chat bedrock-key",
        ),
        (
            {"name": "bedrock/xai.grok-4.3"},
            "https://bedrock-mantle.eu-west-1.api.aws/openai/v1 xai.grok-4.3 chat bedrock-key",
        ),
        (
            {"name": "bedrock/openai.gpt-5.5"},
            "https://bedrock-mantle.eu-west-1.api.aws/openai/v1 openai.gpt-5.5 responses bedrock-key",
        ),
        (
            {"name": "gpt-5.6", "base_url": "https://ours.openai.azure.com/"},
            "https://ours.openai.azure.com/openai/v1 gpt-5.6 responses",
        ),
        (
            {"name": "ours", "base_url": "https://ours.services.ai.azure.com/openai"},
            "https://ours.services.ai.azure.com/openai/v1 ours chat",
        ),
        ({"name": "openrouter/free"}, "https://openrouter.ai/api/v1 openrouter/free chat openrouter-key"),
        (
            {"name": "openrouter/openrouter/auto"},
            "https://openrouter.ai/api/v1 openrouter/auto chat openrouter-key",
        ),
        (
            {"name": "nvidia/nemotron-3"},
            "https://integrate.api.nvidia.com/v1 nvidia/nemotron-3 chat nvidia-key",
        ),
        ({"name": "nvidia/meta/llama"}, "https://integrate.api.nvidia.com/v1 meta/llama chat nvidia-key"),
        ({"name": "groq/compound-mini"}, "https://api.groq.com/openai/v1 groq/compound-mini chat groq-key"),
        ({"name": "groq/llama-4"}, "https://api.groq.com/openai/v1 llama-4 chat groq-key"),
    ],
)
def test_a_name_or_an_address_picks_the_server_the_protocol_and_the_key(settings, expected):
    endpoint = resolve(ModelChoice(**settings), KEYS | {"AWS_REGION": "eu-west-1"})
    assert f"{endpoint.url} {endpoint.name} {endpoint.protocol} {endpoint.api_key}".strip() == expected


@pytest.mark.parametrize("provider", [p for p in PROVIDERS.values() if p.keys], ids=lambda p: p.name)
def test_one_key_is_enough_and_its_default_model_has_a_price(provider):
    endpoint = resolve(ModelConfig(), {provider.keys[0]: " key\n", "OPENROUTER_BASE_URL": ""})
    assert (endpoint.provider, endpoint.api_key) == (provider, "key")
    assert not provider.catalog or look_up(provider.catalog, endpoint.name)["prices"]


def test_a_badly_pasted_key_in_the_environment_is_named():
    with pytest.raises(ModelConfigError, match="XAI_API_KEY holds a character"):
        resolve(ModelConfig(), {"XAI_API_KEY": "xai-ab\ncd"})


def test_a_key_stays_with_its_server():
    main = resolve(ModelChoice(name="x", base_url="http://one/v1", api_key="secret"), {})
    assert resolve(ModelChoice(name="y"), {}, main).api_key == "secret"
    assert resolve(ModelChoice(name="y", base_url="http://two/v1"), {}, main).api_key == ""
    assert resolve(ModelChoice(name="ollama/y"), {}, main).api_key == ""
    assert resolve(ModelConfig(), {}).label == "local"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"name": "groq/x"}, "set GROQ_API_KEY"),
        ({"name": "mystery"}, "provider/model"),
        ({"name": "x", "provider": "nobody"}, "no provider called nobody"),
        ({"name": "ollama/x", "protocol": "smoke"}, "no model protocol called smoke"),
        ({"name": "ollama/x", "fallbacks": ["xai/y"]}, "set XAI_API_KEY"),
        ({"name": "ollama/"}, "which model"),
        ({"base_url": "localhost:8080", "name": "x"}, "starts with http"),
        ({"base_url": "http://box/v1"}, "needs a `name`"),
        ({"context": 128}, "at least 1024"),
        ({"api_key": "sk-…"}, "paste it again"),
        ({"headers": {"X-Key": "a\nb"}}, "printable ASCII"),
        ({"name": "ollama/x", "fallbacks": [{"name": "x", "protocol": "smoke"}]}, "protocol called smoke"),
    ],
)
async def test_a_mistake_in_the_config_is_named_at_the_start(rig, settings, cause):
    with pytest.raises((ModelConfigError, msgspec.ValidationError), match=cause):
        await rig.models(settings).prepare(print)


async def window_becomes(models, size):
    async def settled():
        return (await models.capabilities()).context == size

    await until(settled)


async def test_the_window_comes_from_the_config_the_server_or_the_catalog(rig):
    server = await rig.server(context=50_000)
    await window_becomes(rig.models(server.settings(context=9000)), 9000)
    await window_becomes(rig.models(server.settings()), 50_000)
    await window_becomes(rig.models(server.settings(provider="anthropic", name="claude-haiku-4-5")), 200_000)


@pytest.mark.parametrize(
    ("body", "window"),
    [
        (b'{"error": {"message": "This model\'s maximum context length is 8192 tokens."}}', 8192),
        (b'{"error": {"message": "prompt is too long: 210000 tokens > 200000 maximum"}}', 200_000),
        (b'[{"error": {"message": "exceeds the maximum number of tokens allowed (1048576)"}}]', 1_048_576),
        (b'{"error":{"type":"exceed_context_size_error","n_prompt_tokens":5000,"n_ctx":4096}}', 4096),
        (b'{"message": "Input is too long for requested model."}', 0),
    ],
)
def test_each_providers_overflow_is_recognised(body, window):
    failure = classify(400, body)
    assert (failure.kind, failure.window) == (OVERFLOW, window)


async def test_an_overflow_steps_the_window_down_and_the_lesson_is_kept(rig):
    server, models = await rig.pair()
    await window_becomes(models, 128_000)
    for error, window in [("Input is too long.", 32_000), ("maximum context length is 20000 tokens", 20_000)]:
        server.script(Reply(status=400, error=error))
        with pytest.raises(ContextOverflow):
            await ask(models, "word " * 40_000)
        assert (await models.capabilities()).context == window
    await window_becomes(rig.models(server.settings()), 20_000)
    assert (await rig.models(server.settings(context=64_000)).capabilities()).context == 64_000


async def test_ollama_is_never_sent_more_than_it_would_keep(rig):
    server, models = await rig.pair(provider="ollama", context=100_000)
    await models.capabilities()  # it has not pulled the model yet
    server.pages["/api/ps"] = {"models": [{"name": "test-model:latest", "context_length": 2048}]}
    with pytest.raises(ContextOverflow):
        await ask(models, "word " * 2000)
    assert not server.requests
    assert (await models.capabilities()).context == 2048
    await ask(models)


@pytest.mark.parametrize(("days", "window"), [(29.9, 20_000), (30.1, 64_000)])
async def test_a_lesson_lasts_30_days(rig, store, days, window):
    server, models = await rig.pair(context=64_000)
    lesson = {"limit": 20_000, "configured": 64_000, "taught": time.time() - days * 86_400}
    await store.write(capabilities.save, f"{server.url} {server.name}", lesson)
    assert (await models.capabilities()).context == window
