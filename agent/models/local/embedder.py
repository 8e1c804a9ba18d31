"""Embedders for search: a GGUF model in a child process, or any OpenAI-style embeddings endpoint."""

import asyncio
import logging
import math
import time
from array import array
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agent.models.local import children, files
from agent.models.local.children import ModelServer, OnDemand, Progress
from agent.models.metering import Meter, TokenCount
from agent.models.tokens import MOST_TOKENS
from agent.models.types import ModelError
from memory.config import MemoryConfig
from memory.search import Searcher
from memory.search.embedder import Embedder, Purpose
from memory.store import Store

if TYPE_CHECKING:
    import aiohttp

log = logging.getLogger(__name__)

ENGLISH = "e5-small-v2"
MULTILINGUAL = "granite-embedding-107m-multilingual"
SHORT_NAMES = {ENGLISH: f"intfloat/{ENGLISH}", MULTILINGUAL: f"ibm-granite/{MULTILINGUAL}"}
# The (query, passage) prefixes that a family of models was trained with, by a part of its name.
PREFIXES = {
    "e5-": ("query: ", "passage: "),
    "qwen3-embedding": ("Instruct: Find the notes and messages that bear on this message\nQuery:", ""),
    "nomic-embed": ("search_query: ", "search_document: "),
}
MAX_CHARS = 2000  # of one text; the rest is left to the word index
REFUSED_AS_LONG = (400, 413, 422, 500)
# llama.cpp keeps 4 bytes for each word of the vocabulary (120 kB for the default model) for each token of
# the longest text that it has seen. So a local model reads a long text in pieces.
PIECE_TOKENS = 96
PIECE_BYTES = 400  # of English, about that many tokens
NICENESS = 10
FIRST_RETRY = 15  # seconds after a failed download or start; each further failure doubles it
LONGEST_RETRY = 3600
SHORT_IDLE = 5  # seconds after which the child releases the weights
LONG_IDLE = 6 * 3600
UNUSED_IDLE = 5  # of a child that was started only to see that it works


class Embedding(Struct):
    embedding: list[float]
    index: int = 0


class Counts(Struct):
    prompt_tokens: int | None = None
    total_tokens: int | None = None


class Embeddings(Struct):
    data: list[Embedding]
    usage: Counts | None = None


class EmbedderUnreachable(ModelError):
    pass


class TooLong(ModelError):
    """Only the model knows how many tokens a text has."""


class EndpointEmbedder:
    batch_chars = 16_000

    def __init__(self, config: MemoryConfig, meter: Meter | None = None) -> None:
        self._config = config
        self._meter = meter
        self._http: aiohttp.ClientSession | None = None
        family = next((family for family in PREFIXES if family in config.embedder.lower()), "")
        query, passage = PREFIXES.get(family, ("", ""))
        self._prefixes = {
            "query": query if config.embedder_query_prefix is None else config.embedder_query_prefix,
            "passage": passage if config.embedder_passage_prefix is None else config.embedder_passage_prefix,
        }
        self.name = f"{config.embedder} {self._prefixes['passage']}".strip()

    @property
    def ready(self) -> bool:
        return True

    async def prepare(self) -> None:
        pass

    async def embed(self, texts: Sequence[str], purpose: Purpose) -> list[bytes]:
        # Endpoints refuse an empty text.
        prefixed = [self._prefixes[purpose] + text[:MAX_CHARS] or " " for text in texts]
        return [vector for batch in self._batches(prefixed) for vector in await self._embed_batch(batch)]

    async def close(self) -> None:
        if http := self._http:
            self._http = None
            await http.close()

    def _batches(self, texts: list[str]) -> Iterator[list[str]]:
        batch: list[str] = []
        for text in texts:
            if batch and sum(map(len, batch)) + len(text) > self.batch_chars:
                yield batch
                batch = []
            batch.append(text)
        if batch:
            yield batch

    async def _embed_batch(self, texts: list[str]) -> list[bytes]:
        try:
            return await self._request(texts)
        except TooLong:
            if len(texts) > 1:
                return [vector for text in texts for vector in await self._embed_batch([text])]
            if len(texts[0]) <= 50:
                raise
            return await self._embed_batch([texts[0][: len(texts[0]) * 3 // 4]])

    async def _request(self, texts: list[str]) -> list[bytes]:
        config = self._config
        return await self._post(config.embedder_url.rstrip("/"), config.embedder_api_key, texts)

    async def _post(self, url: str, key: str, texts: list[str]) -> list[bytes]:
        import aiohttp  # slow, and shell commands import this module

        from proxies.sessions import session_for

        timeout = aiohttp.ClientTimeout(120)
        if not self._http and self._config.embedder_url:
            self._http = session_for(url, spare_loopback=True, timeout=timeout)
        # llama.cpp polls an open connection for five seconds, which costs more than a short text.
        self._http = self._http or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(force_close=True), timeout=timeout
        )
        body = msgspec.json.encode({"model": self._config.embedder, "input": texts})
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
        meter = self._meter
        metered = meter.request(url, self._config.embedder, texts) if meter else nullcontext(TokenCount(0))
        try:
            async with metered as count:
                try:
                    async with self._http.post(f"{url}/embeddings", data=body, headers=headers) as response:
                        content = await response.read()
                except aiohttp.ClientConnectorError:
                    count.tokens = 0
                    raise
                if response.ok:
                    return _vectors(content, texts, count)
                count.tokens = 0
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = type(error).__name__
            raise EmbedderUnreachable(f"The embedder could not be reached ({cause}).") from error
        except (msgspec.DecodeError, ValueError) as error:
            raise ModelError("The embedder's answer was not one vector for each text.") from error
        too_long = response.status in REFUSED_AS_LONG and _speaks_of_length(content)
        kind = TooLong if too_long else ModelError
        raise kind(f"The embedder answered {response.status} {response.reason}.")


class LocalEmbedder(EndpointEmbedder, OnDemand[ModelServer]):
    """The child starts with the first text, in about a tenth of a second, and leaves when it is long idle."""

    def __init__(self, config: MemoryConfig) -> None:
        super().__init__(config)
        self.model = SHORT_NAMES.get(config.embedder, config.embedder)
        self._downloaded = files.model_path(self.model).is_file()
        self._idle_timer: asyncio.Task[None] | None = None
        self._failure = ""
        self._retry_pause = 0.0
        self._retry_at = 0.0

    @property
    def ready(self) -> bool:
        return self._downloaded and time.monotonic() >= self._retry_at

    async def prepare(self) -> None:
        """Starts the child once, so that a damaged file is found before anyone writes."""
        if not self._starting or self._failure:
            await self._server()
            if not self._idle_timer or self._idle_timer.done():
                self._stop_after(UNUSED_IDLE)

    async def embed(self, texts: Sequence[str], purpose: Purpose) -> list[bytes]:
        """One piece at a time, so that a query waits for no more than one."""
        return [await self._embed_text(self._prefixes[purpose], text[:MAX_CHARS]) for text in texts]

    async def close(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
            await asyncio.wait([self._idle_timer])
        await OnDemand.close(self)
        await EndpointEmbedder.close(self)

    async def _embed_text(self, prefix: str, text: str) -> bytes:
        count = math.ceil(len(text.encode()) / PIECE_BYTES)
        if count <= 1:
            try:
                [vector] = await self._request([prefix + text or " "])
                return vector
            except TooLong:
                if len(text) < 10:  # the prefix leaves no room
                    raise
        pieces = split_evenly(text, max(count, 2))
        vectors = [array("f", await self._embed_text(prefix, piece)) for piece in pieces]
        return _unit([sum(values) for values in zip(*vectors, strict=True)])

    async def _request(self, texts: list[str]) -> list[bytes]:
        self._stop_after(LONG_IDLE)
        served = await self._server()
        try:
            return await self._post(f"{served.url}/v1", served.key, texts)
        except EmbedderUnreachable:  # it died, or was killed for hanging
            if self.served is served:
                await self.stop()
        served = await self._server()
        return await self._post(f"{served.url}/v1", served.key, texts)

    async def _server(self) -> ModelServer:
        if time.monotonic() < self._retry_at:
            raise ModelError(self._failure)
        return await self.start(log.debug)

    async def _load(self, progress: Progress) -> ModelServer:
        try:
            self.served = await children.load(
                self.model,
                progress,
                threads=max(1, min(4, children.cores() // 2)),
                nice=NICENESS,
                embedding=True,
                n_ctx=PIECE_TOKENS,
                n_batch=PIECE_TOKENS,
                n_ubatch=PIECE_TOKENS,
                n_threads_http=2,
                flash_attn_type=0,  # off: it is slower for so few tokens
            )
        except ModelError as error:
            if str(error) != self._failure:
                log.warning("%s Search does without this embedder until it works.", error)
            self._failure = str(error)
            self._retry_pause = min(2 * self._retry_pause or FIRST_RETRY, LONGEST_RETRY)
            self._retry_at = time.monotonic() + self._retry_pause
            raise
        self._downloaded = True
        self._failure = ""
        self._retry_pause = 0
        return self.served

    def _stop_after(self, seconds: float) -> None:
        async def stop_later() -> None:
            await asyncio.sleep(min(SHORT_IDLE, seconds))
            if self.served:
                self.served.release_weights()
            if self.model != SHORT_NAMES[MULTILINGUAL]:  # that one stays, as it starts too slowly for a turn
                await asyncio.sleep(max(0, seconds - SHORT_IDLE))
                await asyncio.shield(self.stop())

        if self._idle_timer:
            self._idle_timer.cancel()
        self._idle_timer = asyncio.create_task(stop_later())


def split_evenly(text: str, count: int) -> list[str]:
    """Pieces of about the same length, cut between words where the text has any."""
    length = len(text) / count
    cuts = [0]
    for number in range(1, count):
        aim = round(number * length)
        space = text.rfind(" ", aim - int(length / 4), aim + 1)
        cuts.append(space if space > 0 else aim)
    return [text[start:end] for start, end in pairwise([*cuts, len(text)])]


def make_embedder(config: MemoryConfig, meter: Meter | None = None) -> Embedder | None:
    if config.embedder_is_off:
        return None
    if config.embedder_is_auto:
        config = replace(config, embedder=ENGLISH)
    return EndpointEmbedder(config, meter) if config.embedder_url else LocalEmbedder(config)


def make_searcher(config: MemoryConfig, store: Store, meter: Meter, locale: str) -> Searcher:
    may_move = config.embedder_is_auto and not config.embedder_url
    multilingual = LocalEmbedder(MemoryConfig(embedder=MULTILINGUAL)) if may_move else None
    return Searcher(store, make_embedder(config, meter), multilingual, locale)


def _vectors(content: bytes, texts: list[str], count: TokenCount) -> list[bytes]:
    answer = msgspec.json.decode(content, type=Embeddings)
    counted = answer.usage.prompt_tokens or answer.usage.total_tokens if answer.usage else None
    if counted and 0 < counted <= MOST_TOKENS:
        count.tokens = counted
    found = sorted(answer.data, key=lambda item: item.index)
    return [_unit(item.embedding) for item, _ in zip(found, texts, strict=True)]


def _speaks_of_length(refusal: bytes) -> bool:
    return any(word in refusal.lower() for word in (b"token", b"too long", b"too large", b"length"))


def _unit(values: list[float]) -> bytes:
    length = math.hypot(*values) or 1
    return array("f", [value / length for value in values]).tobytes()
