"""Using a hub, be it this install's or another's.

A search fetches all the summaries and ranks them here, so that not even a query leaves the install.
"""

import asyncio
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import aiohttp
import msgspec
from sqlalchemy import Connection

from agent.web.fetch import WebError, read_body
from bot.access import Principal
from bot.app import App
from bot.features.hub.config import HubConfig
from bot.features.skills.service import Library, install_files, slug
from i18n import tr
from memory import text_files
from memory.identity import audit, tokens
from memory.identity.tokens import Kind, Token
from memory.knowledge import facts, hub
from memory.knowledge.hub import TEXT_CHARS, HubError, Item, ItemSummary
from memory.knowledge.skills import search_text
from memory.scopes import OPERATOR, SHARED
from memory.search import words
from proxies.sessions import session_for

T = TypeVar("T")
TIMEOUT_SECONDS = 30


@lru_cache(maxsize=2 * hub.MAX_ITEMS)
def _terms(name: str, summary: str) -> list[str]:
    return words.terms(search_text(name, summary))


class Hub:
    def __init__(self, app: App) -> None:
        self.app = app
        self.store = app.store
        self.config = app.settings("hub", HubConfig)
        if not (self.config.url or self.config.secret):
            raise HubError(
                tr("There is no hub: under [hub], set url and token to use one, or secret to be one.")
            )

    async def search(self, query: str, limit: int = 20) -> list[ItemSummary]:
        """With no query, everything."""
        if self.config.url:
            listed = await self._request("GET", "", list[ItemSummary])
        else:
            listed = await self.store.read(hub.listing)

        def rank() -> list[ItemSummary]:
            texts = [_terms(item.name, item.summary) for item in listed]
            return [listed[index] for index in words.best_matches(query, texts, limit)]

        return await asyncio.to_thread(rank) if query else listed

    async def get(self, item_id: int) -> Item:
        if not self.config.url:
            return await self.store.read(hub.get, item_id)
        # A model could encode a secret in a made-up number, so only listed ones are requested.
        if all(item.id != item_id for item in await self.search("")):
            raise HubError(tr("The hub has no item {item_id}.", item_id=item_id))
        return await self._request("GET", f"/{item_id}", Item)

    async def withdraw(self, actor: Principal, item_id: int) -> str:
        actor.require("admin")
        if self.config.url:
            await self._request("DELETE", f"/{item_id}", type(None))
        else:
            await self.store.write(hub.withdraw, item_id, hub.OWN)
        await self.store.write(audit.record, actor.id, "hub withdraw", f"item {item_id}")
        return tr("Item {item_id} is withdrawn.", item_id=item_id)

    async def publish_skill(self, actor: Principal, name: str) -> str:
        library = self.app.get(Library)
        if not (skill := await library.get(actor.audience, name)):
            raise HubError(tr("There is no skill {name}.", name=name))
        content = await library.content(skill)
        if skill.file:  # sent as it is, since its header may list requirements
            text = await asyncio.to_thread(text_files.read_text, Path(skill.file))
        else:
            description = msgspec.json.encode(content.description).decode()  # a JSON string is valid YAML
            text = f"---\nname: {skill.name}\ndescription: {description}\n---\n\n{content.body}\n"
        files = await library.files(skill, content)
        item = Item(kind="skill", name=skill.name, summary=skill.description, text=text, files=files)
        origin = (skill.learned.scope, skill.learned.author) if skill.learned else (SHARED, None)
        return await self.publish(actor, item, *origin)

    async def publish_fact(self, actor: Principal, number: int) -> str:
        for fact in await self.store.read(facts.get, actor.audience, [number]):
            item = Item(kind="note", name=f"fact-{number}", summary=fact.text, text=fact.text)
            return await self.publish(actor, item, fact.scope, fact.author)
        raise HubError(tr("There is no fact {number} here.", number=number))

    async def publish(
        self, actor: Principal, item: Item, scope: int = OPERATOR, author: int | None = None
    ) -> str:
        """`scope` and `author` say where it came from, so that erasure finds it on this install's own hub."""
        actor.require("admin")
        texts = [item.summary, item.text]
        for data in item.files.values():
            texts += text_files.readings(data).values() or [data.decode(errors="ignore")]
        if any(self.app.redact(text) != text for text in texts):
            raise HubError(tr("Not published: it holds one of this install's keys or tokens."))
        item.name = slug(item.name) or "note"
        item.summary = " ".join(item.summary.split())[:300]
        body = msgspec.json.encode(item)
        if len(body) > hub.ITEM_BYTES or not 0 < len(item.text) <= TEXT_CHARS:
            raise HubError(
                tr(
                    "Not published: an item has 1 to {text_chars:,} characters, and 6 MB of files.",
                    text_chars=TEXT_CHARS,
                )
            )
        if self.config.url:
            number = await self._request("POST", "", int, body)
        else:
            number = await self.store.write(hub.publish, item, hub.OWN, scope, author)
        await self.store.write(audit.record, actor.id, "hub publish", f"item {number}")
        return tr(
            "Published as item {number}, with {count} file(s): {summary}",
            number=number,
            count=len(item.files),
            summary=item.summary,
        )

    async def install(self, item_id: int, overwrite: bool) -> Path:
        """For the operator. Returns the skill's folder."""
        if (item := await self.get(item_id)).kind != "skill":
            raise HubError(f"Item {item_id} is not a skill.")
        files = item.files | {"SKILL.md": item.text.encode()}
        return await install_files(self.app, item.name, files, f"hub item {item_id}", overwrite)

    def list_tokens(self, db: Connection, actor: Principal) -> list[Token]:
        actor.require("admin")
        if self.config.url:
            raise HubError("Tokens are managed on the install that is the hub.")
        return tokens.listed(db, "hub-read", "hub-publish")

    def add_token(
        self, db: Connection, actor: Principal, name: str, may_publish: bool, days: int | None
    ) -> str:
        """`name` is also the publisher of what that install sends."""
        if not name.strip():
            raise HubError("The name is empty.")
        if any(token.name == name for token in self.list_tokens(db, actor)):
            raise HubError(f"There is a token for {name}; revoke it first.")
        audit.record(db, actor.id, "hub token", "added")
        kind: Kind = "hub-publish" if may_publish else "hub-read"
        return self.config.signed(tokens.issue(db, SHARED, kind, name, days and days * 86_400))

    def revoke_token(self, db: Connection, actor: Principal, name: str) -> None:
        if not (token := next((t for t in self.list_tokens(db, actor) if t.name == name), None)):
            raise HubError(f"There is no token for {name}.")
        tokens.revoke(db, token.id)
        audit.record(db, actor.id, "hub token", f"revoked {token.id}")

    async def _request(self, method: str, path: str, shape: type[T], body: bytes | None = None) -> T:
        url = f"{self.config.url}/hub/items{path}"
        headers = {"Authorization": f"Bearer {self.config.token}"}
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                session_for(url, headers=headers) as session,
                session.request(method, url, data=body, allow_redirects=False) as response,
            ):
                data = await read_body(response, hub.ITEM_BYTES + 1000)
            if response.status in (400, 401, 403):
                raise HubError(data[:300].decode(errors="replace"))
            if response.status != 200:
                raise HubError(
                    tr(
                        "{url} is not a working hub (HTTP {status}).",
                        url=self.config.url,
                        status=response.status,
                    )
                )
            return msgspec.json.decode(data, type=shape)
        except WebError:
            raise HubError(tr("The hub's answer is too large.")) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = type(error).__name__
            raise HubError(
                tr("The hub at {url} cannot be reached ({cause}).", url=self.config.url, cause=cause)
            ) from None
        except (msgspec.DecodeError, UnicodeError):
            raise HubError(tr("{url} did not answer as a hub does.", url=self.config.url)) from None
