"""A person's OAuth sign-in at an MCP server. Importing this loads the SDK."""

import json
import time
from dataclasses import dataclass

import httpx2
from mcp.client.oauth import (
    AuthorizationFailedError,
    Challenge,
    OAuthApp,
    OAuthError,
    OAuthStore,
    OAuthUnavailableError,
    RegisteredClient,
    ServerSettings,
    StoreKey,
    UserAuth,
)

from bot.features.connections.service import Connections, Draft, Unreachable, oauth
from bot.features.mcp.config import McpConfig
from i18n import tr
from memory.identity.connections import PersonalConnection
from proxies.settings import proxy_for

REDIRECT = f"{oauth.REDIRECT}/oauth/{{issuer_hash}}/callback"
USER = "person"  # each has a store of their own


def _value(stored: str, key: StoreKey) -> str | None:
    value, expires = json.loads(stored or "{}").get(str(key), (None, 0))
    return value if not expires or expires > time.time() else None


def _swapped(
    stored: str, key: StoreKey, expected: str | None, value: str | None, ttl: int | None
) -> str | None:
    if _value(stored, key) != expected:
        return None
    values = json.loads(stored or "{}") | {str(key): (value, ttl and time.time() + ttl)}
    return json.dumps({name: pair for name, pair in values.items() if pair[0] is not None})


@dataclass
class DraftStore:
    """The SDK's values, in a draft's `sign_in`."""

    _draft: Draft

    async def get(self, key: StoreKey) -> str | None:
        return _value(self._draft.sign_in, key)

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        new = _swapped(self._draft.sign_in, key, expected, value, ttl)
        self._draft.sign_in = new or self._draft.sign_in
        return new is not None


@dataclass
class ConnectionStore:
    """The SDK's values, as a connection's secret."""

    _known: Connections
    _connection: PersonalConnection

    async def get(self, key: StoreKey) -> str | None:
        return _value(self._known.secret(await self._known.latest(self._connection)), key)

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        return await self._known.swap_secret(
            self._connection, lambda old: _swapped(old, key, expected, value, ttl)
        )


def auth_for(config: McpConfig, store: OAuthStore) -> UserAuth:
    client = None
    if config.client_id:
        secret = config.client_secret or None
        client = RegisteredClient(issuer=config.issuer, client_id=config.client_id, client_secret=secret)
    settings = {config.url: ServerSettings(client=client, redirect_uri=REDIRECT)}
    app = OAuthApp(
        "Mynah", store=store, server_settings=settings, http_client_factory=lambda: _client(config)
    )
    return app.auth(config.url, user_id=USER)


async def start(config: McpConfig, draft: Draft) -> str | None:
    """The address to sign in at, or `None` if the server offers Mynah no sign-in."""
    try:
        async with (
            _client(config) as client,
            client.stream("POST", config.url, headers=config.headers, json={}) as answer,
        ):
            challenge = Challenge.from_response(answer, config.url) if answer.status_code == 401 else None
        auth = auth_for(config, DraftStore(draft))
        return (await auth.start_authorization(challenge, session_id=USER)).url
    except (OAuthUnavailableError, httpx2.HTTPError):
        raise Unreachable(tr("{host} cannot be reached.", host=draft.name)) from None
    except OAuthError:
        draft.sign_in = ""
        return None


async def finish(config: McpConfig, draft: Draft) -> UserAuth:
    auth = auth_for(config, DraftStore(draft))
    try:
        await auth.finish_authorization(oauth.pasted_address(draft.secret), session_id=USER)
    except AuthorizationFailedError as error:
        raise oauth.sign_in_failed(error.reason == "access_denied") from None
    except OAuthError:
        raise Unreachable(tr("{host} cannot be reached.", host=draft.name)) from None
    return auth


def _client(config: McpConfig) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(timeout=30, transport=httpx2.AsyncHTTPTransport(proxy=proxy_for(config.url)))
