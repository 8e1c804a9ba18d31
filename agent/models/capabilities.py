"""Looks up a model's window, capabilities and price, and stores what it learns."""

import asyncio
import logging
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from agent.models import prices, quirks
from agent.models.config import SMALLEST_CONTEXT, Price
from agent.models.exchange import NETWORK_ERRORS
from agent.models.failures import OVERFLOW, Failure
from agent.models.http import Http
from agent.models.providers import CUSTOM, EMBEDDED, Endpoint, is_local
from agent.models.tokens import request_tokens
from agent.models.types import Capabilities, Request
from memory.models import capabilities
from memory.store import Store

log = logging.getLogger(__name__)

DEFAULT_WINDOW = 128_000
OLLAMA_WINDOW = 4096
TIERS = (1_000_000, 400_000, 200_000, 128_000, 64_000, 32_000, 16_000, 8000, 4000, 2000)
WINDOW_KEYS = ("max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens")
# What llama.cpp, Ollama, vLLM, SGLang and LM Studio give as the owner of a model that they run.
RUNTIMES = ("llamacpp", "library", "vllm", "sglang", "organization_owner")
TIMEOUT, LOCAL_TIMEOUT = 180, 600
FIRST_LOOKUP_WAIT = 0.3  # seconds that the first reply ever waits for the look-up
LEARNED_SECONDS = 30 * 86_400  # then a limit learned from an error is tried again


class ModelRecord(Struct):
    context: int | None = None  # as the server or the catalog reports it
    prices: dict[int, Price] = {}  # by the size of input above which each applies
    price_sought: bool = False
    runs_it: bool = False  # the server says that it runs the model itself
    truncates: bool = False  # the server drops old messages silently, as Ollama does
    # Learned from the server's errors:
    limit: int | None = None
    longest_answer: int | None = None
    lacks: set[str] = set()
    quirks: set[str] = set()
    configured: int | None = None  # the config's `context` at the time
    taught: float = 0


class ModelProfile:
    """All that is known of one model."""

    def __init__(self, endpoint: Endpoint, store: Store, http: Http, headers: Mapping[str, str]) -> None:
        self.endpoint = endpoint
        self.local = is_local(endpoint.url)
        self.timeout = endpoint.choice.timeout or (LOCAL_TIMEOUT if self.local else TIMEOUT)
        self.known = ModelRecord(truncates=endpoint.provider.name == "ollama")
        self._named_quirks = quirks.by_name(endpoint)
        self._store = store
        self._http = http
        self._headers = {**headers, **endpoint.choice.headers}
        self._usable = asyncio.Event()
        self._priced = asyncio.Event()
        self.lookup = asyncio.create_task(self._look_up())

    @property
    def quirks(self) -> set[str]:
        return self._named_quirks | self.known.quirks

    async def capabilities(self) -> Capabilities:
        await self._usable.wait()
        known, choice = self.known, self.endpoint.choice
        stated = choice.context or known.context or (OLLAMA_WINDOW if known.truncates else DEFAULT_WINDOW)
        if known.truncates and known.context:  # no error would ever correct a wrong config
            stated = min(stated, known.context)
        return Capabilities(
            name=self.endpoint.label,
            context=min(stated, known.limit or stated),
            tools=choice.tools and "tools" not in known.lacks,
            vision=choice.vision and "vision" not in known.lacks,
            small=self.endpoint.small,
        )

    async def tariff(self, configured: Mapping[str, Price]) -> prices.Tariff:
        """Only the first call ever to a model that may be paid for waits for the catalog."""
        endpoint = self.endpoint
        price = configured.get(endpoint.label) or configured.get(endpoint.name)
        if endpoint.provider is EMBEDDED:
            price = price or prices.FREE
        if not price and self._may_charge:
            await self._priced.wait()
        published = self.known.prices if self._may_charge else {}
        return prices.choose_tariff(price, published, self_hosted=self.local or not self._may_charge)

    @property
    def _may_charge(self) -> bool:
        provider = self.endpoint.provider
        if provider is not CUSTOM and not provider.keys:  # the config names a server of one's own
            return False
        if not self.local or provider.catalog:
            return True
        return prices.sounds_hosted(self.endpoint.name) and not self.known.runs_it

    async def refuse_truncation(self, request: Request) -> None:
        """Raise the overflow that such a server would hide."""
        if not self.known.truncates:
            return
        if not self.known.context and self.lookup.done():  # it was down, or had not pulled the model
            self.lookup = asyncio.create_task(self._look_up())
            await asyncio.wait([self.lookup])
        window = (await self.capabilities()).context
        if request_tokens(request) > window * 0.9:
            raise Failure(OVERFLOW, "the server would drop messages", window=window)

    async def overflowed(self, stated: int, refused: int) -> None:
        """Believe the window that the error states, or else step down below the size that it refused."""
        window = (await self.capabilities()).context
        if SMALLEST_CONTEXT <= stated < window:
            await self.learn(limit=stated)
        elif not stated and refused <= window:
            await self.learn(limit=next((tier for tier in TIERS if tier < refused), TIERS[-1]))

    async def learn(self, **limits: Any) -> None:
        """Store what an error has shown, as fields of `ModelRecord`."""
        configured = self.endpoint.choice.context
        self.known = msgspec.structs.replace(self.known, taught=time.time(), configured=configured, **limits)
        await self._save()

    async def _save(self) -> None:
        await self._store.write(
            capabilities.save, self.endpoint.id, msgspec.to_builtins(self.known, str_keys=True)
        )

    async def _look_up(self) -> None:
        try:
            if self.endpoint.provider is EMBEDDED:
                return
            if stored := await self._store.read(capabilities.load, self.endpoint.id):
                self.known = known = msgspec.convert(stored, ModelRecord, str_keys=True)
                expired = time.time() - known.taught > LEARNED_SECONDS
                if expired or known.configured != self.endpoint.choice.context:
                    known.limit, known.longest_answer, known.lacks, known.quirks = None, None, set(), set()
                if known.prices or known.price_sought:
                    self._priced.set()
            if not self.known.truncates:  # too large a guess for such a server would go unnoticed
                hurry = stored or self.endpoint.choice.context
                asyncio.get_running_loop().call_later(0 if hurry else FIRST_LOOKUP_WAIT, self._usable.set)
            await self._refresh()
        except Exception:
            log.exception("Could not look up the model %s", self.endpoint.label)
        finally:
            self._usable.set()
            self._priced.set()

    async def _refresh(self) -> None:
        endpoint = self.endpoint
        catalog = endpoint.provider.catalog
        listed = await prices.look_up(catalog, endpoint.name) if catalog else prices.Listing()
        context = listed.context or await self._ask_server()
        if not catalog and self._may_charge:  # a gateway, perhaps, to a well-known model
            listed = await prices.look_up("", endpoint.name)
            context = context or (None if self.local or endpoint.choice.context else listed.context)
        known = self.known
        if context and known.context and context != known.context:
            known.limit = None
        known.context = context or known.context
        known.prices = listed.prices or known.prices
        known.price_sought = True
        await self._save()

    async def _ask_server(self) -> int | None:
        endpoint = self.endpoint
        root = endpoint.url.removesuffix("/v1")
        models = _entries(await self._get(f"{endpoint.url}/models"), "data")
        names = (endpoint.name, f"{endpoint.name}:latest")
        only = models[0] if len(models) == 1 else {}
        entry = next((model for model in models if model.get("id") in names), only)
        if entry:
            self.known.runs_it = entry.get("owned_by") in RUNTIMES
        is_ollama = self.known.truncates or entry.get("owned_by") in ("library", "ollama")
        if (is_ollama or endpoint.provider.name == "ollama") and (window := await self._ollama_cloud(root)):
            self.known.truncates = False
            return window
        if is_ollama:
            self.known.truncates = True
            # Ollama picks the window when it loads a model, which a request with no prompt makes it do.
            await self._get(f"{root}/api/generate", {"model": endpoint.name}, timeout=300)
            running = _entries(await self._get(f"{root}/api/ps"), "models")
            entry = next((model for model in running if model.get("name") in names), {})
        elif entry.get("owned_by") == "llamacpp":
            settings = (await self._get(f"{root}/props")).get("default_generation_settings") or {}
            entry = {"context_length": settings.get("n_ctx")}
        sizes = (entry.get(key) for key in WINDOW_KEYS)
        return next((size for size in sizes if isinstance(size, int) and size > 0), None)

    async def _ollama_cloud(self, root: str) -> int | None:
        """The window, if Ollama's cloud runs the model. `/api/ps` lists only those that run locally."""
        name = self.endpoint.name
        shown = await self._get(f"{root}/api/show", {"model": name})
        named_so = name.endswith((":cloud", "-cloud")) or urlsplit(root).hostname == "ollama.com"
        if not (named_so or shown.get("remote_host")):
            return None
        facts = shown.get("model_info")
        pairs = facts.items() if isinstance(facts, dict) else ()
        sizes = (size for key, size in pairs if key.endswith(".context_length"))
        return next((size for size in sizes if isinstance(size, int) and size > 0), DEFAULT_WINDOW)

    async def _get(self, url: str, body: object = None, timeout: float = 5) -> dict[str, Any]:
        """Many servers have no such page, and that is no fault."""
        try:
            async with await self._http.send(url, self._headers, body, timeout) as response:
                return msgspec.json.decode(await response.read(), type=dict[str, Any])
        except (*NETWORK_ERRORS, ValueError, Failure):
            return {}


def _entries(page: dict[str, Any], key: str) -> list[dict[str, Any]]:
    entries = page.get(key)
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []
