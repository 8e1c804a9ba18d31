"""The providers that Mynah knows, and how a name in the config becomes an endpoint."""

import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import Struct, structs

from agent.models.config import ModelChoice, check_url, is_plain
from agent.models.types import ModelConfigError


class Provider(Struct, frozen=True):
    name: str
    url: str
    keys: tuple[str, ...] = ()  # environment variables; none for a server of one's own
    default: str = ""  # the model to use when there is a key and no config
    family: str = ""  # matches the bare names of its own models
    protocol: str = "chat"
    catalog: str = ""  # its id in the genai-prices package
    prefixed: str = ""  # matches those of its ids that themselves begin with its name, after the slash


# With keys for several and no config, the first wins.
_TABLE = (
    Provider("openrouter", "https://openrouter.ai/api/v1", keys=("OPENROUTER_API_KEY",),
             default="anthropic/claude-sonnet-5.5", catalog="openrouter",
             prefixed=r"(?!deepseek-|mistral-)[a-z-]+(:\w+)?"),
    Provider("anthropic", "https://api.anthropic.com/v1", keys=("ANTHROPIC_API_KEY",),
             default="claude-sonnet-5-6", family="claude-", protocol="anthropic", catalog="anthropic"),
    Provider("openai", "https://api.openai.com/v1", keys=("OPENAI_API_KEY",),
             default="gpt-6.1-terra", family=r"gpt-(?!oss)|o\d", protocol="responses", catalog="openai"),
    Provider("gemini", "https://generativelanguage.googleapis.com/v1beta/openai",
             keys=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
             default="gemini-3.8-flash", family="gemini-", catalog="google"),
    Provider("deepseek", "https://api.deepseek.com/v1", keys=("DEEPSEEK_API_KEY",),
             default="deepseek-flash", family="deepseek-", catalog="deepseek"),
    Provider("xai", "https://api.x.ai/v1", keys=("XAI_API_KEY",),
             default="grok-4.7", family="grok-", catalog="x-ai"),
    Provider("groq", "https://api.groq.com/openai/v1", keys=("GROQ_API_KEY",),
             default="openai/gpt-oss-120b", catalog="groq", prefixed="compound.*"),
    Provider("mistral", "https://api.mistral.ai/v1", keys=("MISTRAL_API_KEY",),
             default="mistral-medium-latest", family="mistral-", catalog="mistral"),
    Provider("alibaba", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", keys=("DASHSCOPE_API_KEY",),
             default="qwen-plus"),
    Provider("moonshot", "https://api.moonshot.ai/v1", keys=("MOONSHOT_API_KEY",),
             default="kimi-k3", family="kimi-", catalog="moonshotai"),
    Provider("zai", "https://api.z.ai/api/paas/v4", keys=("ZAI_API_KEY",),
             default="glm-5.3", family="glm-", catalog="zai"),
    Provider("nvidia", "https://integrate.api.nvidia.com/v1", keys=("NVIDIA_API_KEY",),
             default="openai/gpt-oss-120b", prefixed="[^/]+"),
    Provider("cerebras", "https://api.cerebras.ai/v1", keys=("CEREBRAS_API_KEY",),
             default="gpt-oss-120b", catalog="cerebras"),
    Provider("together", "https://api.together.xyz/v1", keys=("TOGETHER_API_KEY",),
             default="openai/gpt-oss-120b", catalog="together"),
    Provider("fireworks", "https://api.fireworks.ai/inference/v1", keys=("FIREWORKS_API_KEY",),
             default="accounts/fireworks/models/gpt-oss-120b", catalog="fireworks"),
    Provider("bedrock", "https://bedrock-mantle.{region}.api.aws", keys=("AWS_BEARER_TOKEN_BEDROCK",),
             default="anthropic.claude-sonnet-5-6", catalog="aws"),
    Provider("ollama", "http://127.0.0.1:11434/v1"),
    Provider("lmstudio", "http://127.0.0.1:1234/v1"),
    Provider("vllm", "http://127.0.0.1:8000/v1"),
    Provider("llamacpp", "http://127.0.0.1:8080/v1"),
)  # fmt: skip
PROVIDERS = {provider.name: provider for provider in _TABLE}
ALIASES = {"google": "gemini", "x-ai": "xai", "z.ai": "zai", "llama.cpp": "llamacpp", "lm-studio": "lmstudio"}
CUSTOM = Provider("custom", "")
EMBEDDED = Provider("local", "")
_ROUTES = {"/chat/completions": "chat", "/responses": "responses", "/messages": "anthropic"}
OPENAI_REASONING = re.compile(r"(^|/|openai\.)(gpt-[5-9]|o\d)")
_AZURE = (".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com")
_BEDROCK_OPENAI_ROUTE = re.compile(r"openai\.(?!gpt-oss)|xai\.|google\.gemma-[4-9]")


class Endpoint(Struct, frozen=True, kw_only=True):
    """One model at one server."""

    label: str  # what people call it
    name: str  # what the server calls it
    provider: Provider
    url: str
    api_key: str
    protocol: str
    choice: ModelChoice
    small: bool = False  # known only of an embedded model

    @property
    def id(self) -> str:
        return self.label if self.provider is EMBEDDED else f"{self.url} {self.name}"

    def __repr__(self) -> str:
        return f"Endpoint({self.label})"  # never the key


def resolve(choice: ModelChoice, env: Mapping[str, str], main: Endpoint | None = None) -> Endpoint:
    """A name with no provider or address means another model at the `main` endpoint."""
    prefix, slash, rest = choice.name.partition("/")
    if prefix == "local" and not choice.base_url:
        return _endpoint(choice, EMBEDDED, rest, "", "")
    named = _find(prefix) if slash else None
    if choice.provider and not _find(choice.provider):
        raise ModelConfigError(
            f"There is no provider called {choice.provider}; known: {', '.join(PROVIDERS)}."
        )
    provider = _find(choice.provider) or (_at(choice.base_url) if choice.base_url else named)
    # At a gateway, "anthropic/..." is part of the model's own name.
    name = rest if provider and provider is named else choice.name

    if provider is None and main and main.provider is not EMBEDDED:
        provider = main.provider
    provider = provider or _guess(choice, env)
    if provider is EMBEDDED:
        return _endpoint(choice, EMBEDDED, "", "", "")
    url, key = choice.base_url, choice.api_key
    if main and main.provider is provider and not url and provider.name != "bedrock":
        url = main.url
        protocol, headers = choice.protocol or main.protocol, choice.headers or main.choice.headers
        choice = structs.replace(choice, protocol=protocol, headers=headers)
    url = url or _default_url(provider, env)
    if main and not key and _server(main.url) == _server(url):
        key = main.api_key
    key = key or _key(provider, env)
    if provider.keys and not key and not choice.base_url and not is_local(url):
        raise ModelConfigError(
            f"There is no key for {provider.name}: set {provider.keys[0]} in the .env file."
        )
    if not (name or provider.default):
        raise ModelConfigError(f'Say which model to use, as in "{provider.name}/some-model".')
    return _endpoint(choice, provider, name or provider.default, url, key)


def is_local(url: str) -> bool:
    """On this machine or its network, where a model may take minutes to load."""
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".lan", ".internal", ".home.arpa", ".ts.net"))


def _endpoint(choice: ModelChoice, provider: Provider, name: str, url: str, key: str) -> Endpoint:
    protocol = ""
    for route, spoken in _ROUTES.items():  # people paste the whole address from a provider's manual
        if url.endswith(route):
            url, protocol = url.removesuffix(route), spoken
    parts = urlsplit(url)
    is_azure = (parts.hostname or "").endswith(_AZURE)
    if provider.name == "bedrock" and not parts.path:
        other = "/openai/v1" if _BEDROCK_OPENAI_ROUTE.search(name) else "/v1"
        url += "/anthropic" if "anthropic." in name else other
    elif is_azure and parts.path in ("", "/openai"):
        url = f"{_server(url)}/openai/v1"
    elif url and not parts.path:
        url += urlsplit(provider.url).path or "/v1"
    if url.endswith(("/anthropic", "/anthropic/v1")):
        url, protocol = url.removesuffix("/v1") + "/v1", "anthropic"
    if (is_azure or provider.name == "bedrock") and OPENAI_REASONING.search(name):
        protocol = protocol or "responses"  # Chat Completions refuses their tools while they reason
    label = name if provider is CUSTOM else f"{provider.name}/{name}".rstrip("/")
    if provider.prefixed and re.fullmatch(provider.prefixed, name):
        name = label
    protocol = choice.protocol or protocol or provider.protocol
    return Endpoint(
        label=label, name=name, provider=provider, url=url, api_key=key, protocol=protocol, choice=choice
    )


def _server(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"


def _find(name: str) -> Provider | None:
    return PROVIDERS.get(ALIASES.get(name.lower(), name.lower()))


def _key(provider: Provider, env: Mapping[str, str]) -> str:
    for variable in provider.keys:
        if key := env.get(variable, "").strip():
            if not is_plain(key):
                raise ModelConfigError(f"{variable} holds a character that no key has; paste it again.")
            return key
    return ""


def _at(url: str) -> Provider:
    """Only a provider's own host is ever sent its key from the environment."""
    parts = urlsplit(url)
    if parts.port == 11434:
        return PROVIDERS["ollama"]
    for provider in _TABLE:
        host = re.escape(urlsplit(provider.url).netloc).replace(r"\{region\}", "[a-z0-9-]+")
        if provider.keys and parts.scheme == "https" and re.fullmatch(host, parts.netloc.lower()):
            return provider
    return CUSTOM


def _guess(choice: ModelChoice, env: Mapping[str, str]) -> Provider:
    for provider in _TABLE:
        if provider.family and re.match(provider.family, choice.name):
            return provider
    if choice.name or choice.api_key:
        raise ModelConfigError(
            f"It is not clear who serves {choice.name or 'that key'}: "
            'write the name as "provider/model", or set base_url.'
        )
    return next((provider for provider in _TABLE if _key(provider, env)), EMBEDDED)


def _default_url(provider: Provider, env: Mapping[str, str]) -> str:
    variable = f"{provider.name.upper()}_BASE_URL"
    if url := env.get(variable, "").strip().rstrip("/"):
        try:
            check_url(url)
        except ValueError as error:
            raise ModelConfigError(f"{variable} is not usable: {error}.") from None
        return url
    return provider.url.format(region=env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or "us-east-1")
