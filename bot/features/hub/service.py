"""Using a hub, be it this install's or another's.

A search fetches all the summaries and ranks them here, so that not even a query leaves the install.
"""

import asyncio
import hmac
import re
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import aiohttp
import msgspec

from adapters.markdown import escape_markdown
from adapters.network import proxy_for
from agent.context import TurnContext
from agent.tools.base import Tool, tool
from agent.web.fetch import WebError, read_body
from bot.app import App
from bot.commands import Call
from bot.features.hub.install import HubConfig
from bot.features.skills.format import slug
from bot.features.skills.library import Library
from memory.identity import audit
from memory.knowledge import facts, hub
from memory.knowledge.hub import HubError, Item, Listed
from memory.knowledge.skills import search_text
from memory.scopes import OPERATOR, SHARED, Audience
from memory.search import words

T = TypeVar("T")
ITEM_BYTES = 8 * 2**20  # as JSON; the whole listing also fits in this
TIMEOUT = 30
FOUND = 8
USAGE = "publish skill NAME | publish fact NUMBER | withdraw ID"


def signed(secret: str, token_id: str) -> str:
    return f"{token_id}.{hmac.new(secret.encode(), f'mynah-hub:{token_id}'.encode(), 'sha256').hexdigest()}"


@lru_cache(maxsize=2 * hub.MOST_ITEMS)
def _terms(name: str, summary: str) -> list[str]:
    return words.terms(search_text(name, summary))


class Hub:
    def __init__(self, app: App) -> None:
        self.app = app
        self.config = app.settings("hub", HubConfig)
        if not (self.config.url or self.config.secret):
            raise HubError("There is no hub: under [hub], set url and token to use one, or secret to be one.")

    async def search(self, query: str, limit: int = FOUND) -> list[Listed]:
        """With no query, everything."""
        if self.config.url:
            listed = await self._ask("GET", "", list[Listed])
        else:
            listed = await self.app.store.read(hub.listing)

        def rank() -> list[Listed]:
            texts = [_terms(item.name, item.summary) for item in listed]
            return [listed[place] for place in words.best_matches(query, texts, limit)]

        return await asyncio.to_thread(rank) if query else listed

    async def get(self, item_id: int) -> Item:
        if not self.config.url:
            return await self.app.store.read(hub.get, item_id)
        if all(item.id != item_id for item in await self.search("")):  # a made-up number could carry a secret
            raise HubError(f"The hub has no item {item_id}.")
        return await self._ask("GET", f"/{item_id}", Item)

    async def withdraw(self, item_id: int, actor: int = OPERATOR) -> str:
        if self.config.url:
            await self._ask("DELETE", f"/{item_id}", type(None))
        else:
            await self.app.store.write(hub.withdraw, item_id, hub.OWN)
        await self.app.store.write(audit.record, actor, "hub withdraw", f"item {item_id}")
        return f"Item {item_id} is withdrawn."

    async def publish_skill(self, audience: Audience, name: str, actor: int = OPERATOR) -> str:
        library = self.app.get(Library)
        if not (skill := await library.get(audience, name)):
            raise HubError(f"There is no skill {name}.")
        content = await library.content(skill)
        if skill.file:  # its header may name what it requires
            text = await asyncio.to_thread(Path(skill.file).read_text, "utf-8-sig")
        else:
            description = msgspec.json.encode(content.description).decode()  # quoted as YAML quotes
            text = f"---\nname: {skill.name}\ndescription: {description}\n---\n\n{content.body}\n"
        files = await library.files(skill, content)
        item = Item(kind="skill", name=skill.name, summary=skill.description, text=text, files=files)
        origin = (skill.learned.scope, skill.learned.author) if skill.learned else (SHARED, None)
        return await self.publish(item, actor, *origin)

    async def publish_fact(self, audience: Audience, number: int, actor: int = OPERATOR) -> str:
        for fact in await self.app.store.read(facts.get, audience, [number]):
            item = Item(kind="note", name=f"fact-{number}", summary=fact.text, text=fact.text)
            return await self.publish(item, actor, fact.scope, fact.author)
        raise HubError(f"There is no fact {number} here.")

    async def publish(
        self, item: Item, actor: int = OPERATOR, scope: int = OPERATOR, author: int | None = None
    ) -> str:
        """`scope` and `author` say where it came from, so that erasure finds it on this install's own hub."""
        texts = [item.summary, item.text, *(data.decode(errors="ignore") for data in item.files.values())]
        if any(self.app.redact(text) != text for text in texts):
            raise HubError("Not published: it holds one of this install's keys or tokens.")
        item.name, item.summary = slug(item.name) or "note", " ".join(item.summary.split())[:300]
        if len(body := msgspec.json.encode(item)) > ITEM_BYTES or not 0 < len(item.text) <= hub.TEXT_CHARS:
            raise HubError(
                f"Not published: an item has 1 to {hub.TEXT_CHARS:,} characters, and 6 MB of files."
            )
        if self.config.url:
            number = await self._ask("POST", "", int, body)
        else:
            number = await self.app.store.write(hub.publish, item, hub.OWN, scope, author)
        await self.app.store.write(audit.record, actor, "hub publish", f"item {number}")
        return f"Published as item {number}, with {len(item.files)} file(s): {item.summary}"

    async def _ask(self, method: str, path: str, shape: type[T], body: bytes | None = None) -> T:
        url, headers = f"{self.config.url}/hub/items{path}", {"Authorization": f"Bearer {self.config.token}"}
        options: dict[str, Any] = {"timeout": aiohttp.ClientTimeout(TIMEOUT), "allow_redirects": False}
        try:
            async with aiohttp.request(
                method, url, data=body, headers=headers, proxy=proxy_for(url), **options
            ) as response:
                data = await read_body(response, ITEM_BYTES + 1000)
            if response.status in (400, 401, 403):
                raise HubError(data[:300].decode(errors="replace"))
            if response.status != 200:
                raise HubError(f"{self.config.url} is not a working hub (HTTP {response.status}).")
            return msgspec.json.decode(data, type=shape)
        except WebError:
            raise HubError("The hub's answer is too large.") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise HubError(
                f"The hub at {self.config.url} cannot be reached ({type(error).__name__})."
            ) from None
        except (msgspec.DecodeError, UnicodeError):
            raise HubError(f"{self.config.url} did not answer as a hub does.") from None


def tools(app: App) -> list[Tool]:
    @tool("read", untrusted=True)
    async def hub_search(context: TurnContext, query: str = "", id: int = 0) -> str:
        """Search the skills and notes that other teams have published. `query` gives summaries;
        `id` gives one item in full."""
        if id:
            return (await Hub(app).get(id)).text
        found = (await Hub(app).search(query))[-FOUND:]
        return (
            "\n".join(f"{i.id}. {i.kind} {i.name}: {i.summary}" for i in found) or "Nothing has those words."
        )

    return [hub_search]


async def command(call: Call[App]) -> str:
    shared, actor = Hub(call.app), call.person.account.scope
    match call.argument.lower().replace("#", "").split():
        case ["publish", "skill", name]:
            done = await shared.publish_skill(call.audience, name, actor)
        case ["publish", "fact", number] if re.fullmatch("[0-9]{1,18}", number):
            done = await shared.publish_fact(call.audience, int(number), actor)
        case ["withdraw", number] if re.fullmatch("[0-9]{1,18}", number):
            done = await shared.withdraw(int(number), actor)
        case _:
            return f"Write /hub `{USAGE}`."
    return escape_markdown(done)
