"""Which connections a turn may use, their secrets at the last moment, and what becomes of one that fails."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

import msgspec
from sqlalchemy import Connection

from adapters.markdown import escape_markdown
from agent.web.config import WebConfig
from bot.access import Principal
from bot.config.secrets import Secrets
from bot.config.vault import KeyLost
from bot.features.connections.config import OAuthConfig
from bot.features.connections.connectors import Connector, Draft, Login, LoginRefused, Unreachable
from bot.features.connections.network import Network
from bot.features.connections.oauth import OAuth, Tokens
from i18n import tr
from memory import outbox, people
from memory.identity import connections
from memory.identity.connections import PersonalConnection
from memory.outbox import OutboxMessage

if TYPE_CHECKING:
    from bot.app import App

AWAY_SECONDS = 3600  # for which a server may be away before the owner is told
TOKEN = re.compile(r'_token\\*": ?\\*"([^"\\]+)')  # in a sign-in's JSON


class Connections:
    def __init__(self, app: "App") -> None:
        self._app = app
        self.connectors: dict[str, Connector] = {}
        self.asked: set[int] = set()  # the accounts that may have a question for a secret open
        self.network = Network(app.settings("web", WebConfig).allow_hosts)
        self.oauth = OAuth(app.settings("oauth", dict[str, OAuthConfig]))
        self._renewing: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    def add(self, connector: Connector) -> None:
        if self.connectors.setdefault(connector.kind, connector) is not connector:
            raise ValueError(f"there is already a kind of connection called {connector.kind!r}")

    async def usable(self, actor: Principal, kind: str) -> list[PersonalConnection]:
        """In a room, a loan holds only while its owner is a member, and is there."""
        if not actor.person.is_at_least("member"):
            return []
        store, rights = self._app.store, self._app.rights
        found = await store.read(connections.in_reach, actor.audience, actor.room is None)
        usable = []
        for connection in (one for one in found if one.kind == kind):
            owner = await store.read(rights.access.person, connection.scope)
            if owner.may_use("member", "/connect") and (
                not actor.room or await rights.is_in(owner, actor.room)
            ):
                usable.append(connection)
        return usable

    @asynccontextmanager
    async def using(self, connection: PersonalConnection, unattended: bool = False) -> AsyncIterator[None]:
        """Around each use. The owner is told once of an expiry, and of a long outage that nobody sees."""
        store = self._app.store
        try:
            yield
        except (LoginRefused, KeyLost):
            await store.write(self._expire, connection)
            raise LoginRefused(
                tr("Its sign-in has expired; /connections shows its owner how to renew it.")
            ) from None
        except Unreachable as failure:
            if unattended:
                await store.write(self._note_outage, connection, str(failure))
            raise
        if connection.state != "working" or connection.failing_since:
            await store.write(connections.change, connection.id, state="working", failing_since=None)

    def secret(self, connection: PersonalConnection) -> str:
        return self._app.vault.decrypt(connection.secret)

    async def login(self, connection: PersonalConnection) -> Login:
        user = connection.settings.get("user", "")
        if not (provider := connection.settings.get("oauth")):
            return Login(user, self.secret(connection))
        async with self._renewing[connection.id]:  # a refresh token may work only once
            current = await self.latest(connection)
            tokens = msgspec.json.decode(self.secret(current), type=Tokens)
            if not tokens.is_fresh:
                tokens = await self.oauth.refresh(provider, tokens)
                await self.swap_secret(current, lambda _: msgspec.json.encode(tokens).decode())
        return Login(user, tokens.access_token, is_token=True)

    async def first_login(self, draft: Draft) -> Login:
        """A pasted-back address is exchanged for tokens, which become the draft's secret."""
        if not draft.settings.get("oauth"):
            return Login(draft.settings.get("user", ""), draft.secret)
        tokens = await self.oauth.redeem(draft)
        draft.secret = msgspec.json.encode(tokens).decode()
        return Login(draft.settings["user"], tokens.access_token, is_token=True)

    async def swap_secret(self, connection: PersonalConnection, change: Callable[[str], str | None]) -> bool:
        """In one transaction. `change` returns the new secret, or `None` to leave it."""

        def swap(db: Connection) -> bool:
            current = connections.get(db, connection.id)
            if (
                not current
                or current.created != connection.created
                or (new := change(self.secret(current))) is None
            ):
                return False
            connections.change(db, connection.id, secret=self._app.vault.encrypt(new))
            return True

        return await self._app.store.write(swap)

    async def latest(self, connection: PersonalConnection) -> PersonalConnection:
        """With the secret that it has now."""
        return await self._app.store.read(connections.get, connection.id) or connection

    def redact(self, text: str, of: Iterable[PersonalConnection]) -> str:
        known = Secrets()
        for connection in of:
            with suppress(KeyLost):
                secret = self.secret(connection)
                for value in TOKEN.findall(secret) or [secret]:
                    known.add(value)
        return known.redact(text)

    def _expire(self, db: Connection, used: PersonalConnection) -> None:
        now = connections.get(db, used.id)
        if now and now.created == used.created and now.state != "expired":
            connections.change(db, used.id, state="expired")
            with self._app.access.speaking_to(db, people.get(db, used.scope).address):
                text = tr(
                    "I can no longer sign in to {name}, so whatever relies on it is on hold. "
                    "To renew it: `/connections renew {number}`",
                    name=escape_markdown(used.name),
                    number=used.id,
                )
            _tell_owner(db, used, text)

    def _note_outage(self, db: Connection, used: PersonalConnection, cause: str) -> None:
        if not (now := connections.get(db, used.id)) or now.state != "working":
            return
        if not now.failing_since:
            connections.change(db, used.id, failing_since=time.time())
        elif now.failing_since < time.time() - AWAY_SECONDS:
            connections.change(db, used.id, state="away")
            with self._app.access.speaking_to(db, people.get(db, used.scope).address):
                text = tr("I have not reached {name} for an hour, and keep trying.", name=used.name)
            _tell_owner(db, used, escape_markdown(f"{text} {cause}"))


def _tell_owner(db: Connection, connection: PersonalConnection, text: str) -> None:
    owner = people.get(db, connection.scope)
    outbox.add(db, OutboxMessage(address=owner.address, text=text, scope=owner.scope, author=owner.scope))
