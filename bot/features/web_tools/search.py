"""The search engines behind `web_search`."""

import asyncio
import html
import re
from typing import Any

import aiohttp
import msgspec
from msgspec import Struct

from agent.web.config import WebConfig
from agent.web.fetch import WebError, read_body
from proxies.sessions import PROXY_ERRORS, session_for
from proxies.settings import proxy_for, with_remote_lookup

COUNT = 6
# Named, because the library would otherwise hand each query to any service that it knows.
KEYLESS_ENGINES = "duckduckgo,startpage,yahoo"
HINTS = {401: "check api_key under [web]", 403: "check api_key under [web]", 429: "too many searches for now"}


class SearchResult(Struct):
    url: str
    title: str | None = None
    content: str | None = None
    description: str | None = None  # Brave's name for `content`

    def __str__(self) -> str:
        return f"{_plain(self.title)}\n{self.url}\n{_plain(self.content or self.description)[:500]}".strip()


class _Answer(Struct):
    results: list[SearchResult] = []
    web: "_Answer | None" = None  # Brave nests its results


async def search(query: str, config: WebConfig) -> list[SearchResult]:
    try:
        async with asyncio.timeout(config.timeout):
            if config.search == "keyless":
                return await asyncio.to_thread(_keyless, query)
            answer = msgspec.json.decode(await _ask(query, config), type=_Answer)
    except TimeoutError:
        raise WebError(f"The search took more than {config.timeout:g} seconds.") from None
    except PROXY_ERRORS:
        raise WebError("The search failed at the operator's proxy.") from None
    except (aiohttp.ClientError, msgspec.DecodeError) as error:
        raise WebError(f"The search with {config.search} failed: {error}") from None
    return (answer.web or answer).results[:COUNT]


def _keyless(query: str) -> list[SearchResult]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    proxy = proxy_for("https://duckduckgo.com")
    try:
        engines = DDGS(proxy and with_remote_lookup(proxy), timeout=8)
        found = engines.text(query, max_results=COUNT, backend=KEYLESS_ENGINES)
    except DDGSException as error:
        raise WebError(
            f"The keyless search gave nothing ({error}). Try other words. If it keeps failing, "
            "the operator can choose another engine under [web]."
        ) from None
    return [SearchResult(hit["href"], hit["title"], hit["body"]) for hit in found]


async def _ask(query: str, config: WebConfig) -> bytes:
    options: dict[str, Any]
    hints = HINTS
    if config.search == "brave":
        method, url = "GET", config.search_url or "https://api.search.brave.com/res/v1/web/search"
        options = {
            "params": {"q": query, "count": COUNT},
            "headers": {"X-Subscription-Token": config.api_key},
        }
        hints = HINTS | {422: "check api_key under [web], or else shorten the query"}
    elif config.search == "tavily":
        method, url = "POST", config.search_url or "https://api.tavily.com/search"
        bearer = {"Authorization": f"Bearer {config.api_key}"}
        options = {"json": {"query": query, "max_results": COUNT}, "headers": bearer}
    else:
        method, url = "GET", config.search_url.rstrip("/").removesuffix("/search") + "/search"
        options = {"params": {"q": query, "format": "json"}}
        hints = {403: "add json to search.formats in its settings.yml"}
    async with (
        session_for(url, headers={"Accept": "application/json"}) as session,
        session.request(method, url, allow_redirects=False, **options) as response,
    ):
        if response.status != 200:
            hint = hints.get(response.status, "try again later")
            raise WebError(f"{config.search} answered with HTTP status {response.status}: {hint}.")
        return await read_body(response, config.max_bytes)


def _plain(snippet: str | None) -> str:
    return " ".join(html.unescape(re.sub(r"</?(?:strong|b|em)>", "", snippet or "")).split())
