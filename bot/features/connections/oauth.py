"""Signing in at Google and Microsoft: the code flow with PKCE, whose last address the person pastes back."""

import base64
import hashlib
import re
import secrets
import time
from collections.abc import Mapping

import aiohttp
import msgspec
from msgspec import Struct
from yarl import URL

from adapters.markdown import escape_markdown
from bot.errors import ConfigError, UserError
from bot.features.connections import network
from bot.features.connections.config import OAuthConfig
from bot.features.connections.connectors import Draft, LoginRefused, Unreachable
from i18n import tr
from memory.errors import Refusal
from proxies.sessions import session_for

# Browsers refuse to dial this port, so the code stays in the address bar and reaches no program.
REDIRECT = "http://localhost:1"
PASTED = re.compile(r"(?:https?://)?(?:localhost|127\.0\.0\.1)(?::\d+)?/?[^\s?]*\?(?=\S*\bstate=)[^\s>`]+")
RENEWED_EARLY = 120  # seconds


class Provider(Struct, frozen=True):
    authorize_url: str
    token_url: str
    scopes: dict[str, str]  # by the kind of connection
    parameters: dict[str, str] = {}


PROVIDERS = {
    "google": Provider(
        "https://accounts.google.com/o/oauth2/v2/auth",
        "https://oauth2.googleapis.com/token",
        {"mail": "https://mail.google.com/", "calendar": "https://www.googleapis.com/auth/calendar"},
        {"access_type": "offline", "prompt": "consent"},  # without both, no refresh token comes
    ),
    "microsoft": Provider(
        "https://login.microsoftonline.com/common/oauth2/v2.0/authorize",
        "https://login.microsoftonline.com/common/oauth2/v2.0/token",
        {
            "mail": "offline_access https://outlook.office.com/IMAP.AccessAsUser.All "
            "https://outlook.office.com/SMTP.Send"
        },
    ),
}


class Tokens(Struct):
    access_token: str = ""
    refresh_token: str = ""
    expires_in: float = 3600
    received: float = 0
    error: str = ""

    @property
    def is_fresh(self) -> bool:
        return 0 <= time.time() - self.received < self.expires_in - RENEWED_EARLY


def invitation(url: str) -> str:
    steps = tr(
        "Sign in at the address below. Your browser then ends on a page that does not load. "
        "Copy that page's whole address, and send it to me within 30 minutes."
    )
    return f"{steps}\n\n{escape_markdown(url)}"


def pasted_address(text: str) -> str:
    """Browsers on phones copy it without its scheme."""
    if not (match := PASTED.search(text)):
        raise UserError(tr("That is not the address that the sign-in ended on. Copy all of it."))
    return match[0] if "://" in match[0].partition("?")[0] else f"http://{match[0]}"


def sign_in_failed(declined: bool) -> UserError:
    if declined:
        return UserError(tr("The sign-in was declined, so nothing is connected."))
    return UserError(tr("That sign-in is over, or is not your latest. Start again with /connect."))


class OAuth:
    def __init__(self, clients: Mapping[str, OAuthConfig]) -> None:
        if unknown := clients.keys() - PROVIDERS.keys():
            raise ConfigError(f"[oauth.{min(unknown)}] is not known; use {' or '.join(PROVIDERS)}")
        self.clients = clients

    def start(self, draft: Draft, kind: str) -> str:
        name = draft.settings["oauth"]
        provider, client = PROVIDERS[name], self._client(name)
        state, verifier = secrets.token_urlsafe(16), secrets.token_urlsafe(48)
        draft.sign_in = f"{state} {verifier}"
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        query = {"client_id": client.client_id, "response_type": "code", "redirect_uri": REDIRECT}
        query |= {"scope": provider.scopes[kind], "state": state, "login_hint": draft.settings["user"]}
        query |= {"code_challenge": challenge, "code_challenge_method": "S256", **provider.parameters}
        return invitation(str(URL(client.authorize_url or provider.authorize_url).update_query(query)))

    async def redeem(self, draft: Draft) -> Tokens:
        state, _, verifier = draft.sign_in.partition(" ")
        answer = URL(pasted_address(draft.secret)).query
        if not state or answer.get("state") != state or "code" not in answer:
            raise sign_in_failed(answer.get("state") == state)
        grant = {"grant_type": "authorization_code", "code": answer["code"], "redirect_uri": REDIRECT}
        try:
            return await self._tokens(draft.settings["oauth"], grant | {"code_verifier": verifier})
        except LoginRefused:
            raise sign_in_failed(False) from None

    async def refresh(self, name: str, old: Tokens) -> Tokens:
        new = await self._tokens(name, {"grant_type": "refresh_token", "refresh_token": old.refresh_token})
        new.refresh_token = new.refresh_token or old.refresh_token
        return new

    def _client(self, name: str) -> OAuthConfig:
        if name not in self.clients:
            raise Refusal(
                tr(
                    "That needs a sign-in, for which the operator must first set up [oauth.{name}].",
                    name=name,
                )
            )
        return self.clients[name]

    async def _tokens(self, name: str, grant: Mapping[str, str]) -> Tokens:
        client = self._client(name)
        url = URL(client.token_url or PROVIDERS[name].token_url)
        form = {"client_id": client.client_id, **grant}
        form |= {"client_secret": client.client_secret} if client.client_secret else {}
        with network.failures_of(url.host or ""):
            async with (
                session_for(str(url), timeout=aiohttp.ClientTimeout(network.SECONDS)) as session,
                session.post(url, data=form, allow_redirects=False) as response,
            ):
                body = await response.read()
        try:
            tokens = msgspec.json.decode(body, type=Tokens, strict=False)
        except msgspec.DecodeError:
            tokens = Tokens()
        if tokens.error in ("invalid_client", "unauthorized_client"):
            raise Unreachable(
                tr("{host} refuses the operator's client in [oauth.{name}].", host=url.host, name=name)
            )
        if tokens.error in ("invalid_grant", "interaction_required") or "" in grant.values():
            raise LoginRefused(tr("{host} has ended the sign-in.", host=url.host))
        if not tokens.access_token:
            raise Unreachable(network.bad_status(url, response.status))
        tokens.received = time.time()
        return tokens
