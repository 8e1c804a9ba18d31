"""A request to a push service: encrypted for the device (RFC 8291), and signed as this home's (RFC 8292)."""

import asyncio
import base64
import time
from collections.abc import Sequence

import aiohttp
import http_ece
import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from yarl import URL

from adapters.channel import OutcomeUnknown, RateLimited, Refused, Unreachable
from adapters.network import connection_fault
from agent.web import addresses, fetch
from bot.config.vault import Vault
from bot.errors import UserError
from bot.features.push.tables import Subscription
from i18n import english, tr
from proxies.sessions import PROXY_ERRORS

CURVE = ec.SECP256R1()
AUTH_BYTES = 16
LONGEST_ENDPOINT = 2000
KEPT_SECONDS = 7 * 86_400  # by the push service, for a device that is switched off
SIGNED_SECONDS = 12 * 3600  # services take up to a day, which leaves room for a wrong clock
TIMEOUT = 30
DEFAULT_PAUSE = 10
LONGEST_PAUSE = 3600


class Gone(Refused):
    """The subscription has ended, as when the app is removed from the device."""


class PushClient:
    def __init__(self, vault: Vault, contact: str, allow_hosts: Sequence[str]) -> None:
        # 31 bytes are always below the order of the curve.
        self._key = ec.derive_private_key(int.from_bytes(vault.derive("web push")[:31]), CURVE)
        point = self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        self.public_key = base64.urlsafe_b64encode(point).rstrip(b"=").decode()
        self._contact = contact
        self._allow_hosts = allow_hosts

    async def check(self, subscription: Subscription) -> None:
        """Refuse one that nothing could be sent to. It makes no connection."""
        try:
            url = URL(subscription.endpoint, encoded=True)
            ec.EllipticCurvePublicKey.from_encoded_point(CURVE, _decoded(subscription.p256dh))
            is_whole = len(_decoded(subscription.auth)) == AUTH_BYTES and _is_endpoint(subscription.endpoint)
            found = await fetch.resolve(url.raw_host or "", url.port or 0) if is_whole else None
        except ValueError:
            found = None
        if found is None:
            raise UserError(tr("The browser gave no usable address and keys for notifications."))
        host, port = url.raw_host or "", url.port or 0
        fetch.require_allowed(host, port, found, self._allow_hosts)
        is_listed = any(addresses.is_listed(host, port, one, self._allow_hosts) for one in found)
        if url.scheme != "https" and not is_listed:
            raise UserError(tr("The browser gave no usable address and keys for notifications."))

    async def send(self, subscription: Subscription, payload: bytes, topic: str) -> None:
        """A message replaces one of the same `topic` that the service still holds."""
        url = URL(subscription.endpoint, encoded=True)
        body = http_ece.encrypt(  # type: ignore[no-untyped-call]
            payload,
            private_key=ec.generate_private_key(CURVE),
            dh=_decoded(subscription.p256dh),
            auth_secret=_decoded(subscription.auth),
        )
        claims = {"aud": str(url.origin()), "exp": int(time.time()) + SIGNED_SECONDS, "sub": self._contact}
        headers = {
            "Authorization": f"vapid t={jwt.encode(claims, self._key, 'ES256')}, k={self.public_key}",
            "Content-Encoding": "aes128gcm",
            "TTL": str(KEPT_SECONDS),
            "Topic": topic,
            "Urgency": "high",  # or a sleeping phone may hold a reminder back
        }
        service = url.host or ""
        try:
            async with (
                asyncio.timeout(TIMEOUT),
                fetch.guarded_session(url, self._allow_hosts) as session,
                session.post(url, data=body, headers=headers, allow_redirects=False) as response,
            ):
                _check_answer(service, response)
        except fetch.OutOfBounds as error:
            raise Refused(str(error)) from None
        except fetch.WebError as error:
            raise Unreachable(str(error)) from None
        except (aiohttp.ClientError, OSError, *PROXY_ERRORS) as error:
            raise connection_fault(service, error) from None


def _check_answer(service: str, response: aiohttp.ClientResponse) -> None:
    status = response.status
    if status < 300:
        return
    if status == 429:
        asked = response.headers.get("Retry-After", "")
        raise RateLimited(min(float(asked), LONGEST_PAUSE) if asked.isdecimal() else DEFAULT_PAUSE)
    if status >= 500 or status == 408:
        raise OutcomeUnknown(
            english("{platform} is having trouble (HTTP {status})", platform=service, status=status)
        )
    kind = Gone if status in (404, 410) else Refused
    raise kind(english("{service} refused the notification (HTTP {status})", service=service, status=status))


def _is_endpoint(text: str) -> bool:
    url = URL(text, encoded=True)
    is_plain = text.isascii() and text.isprintable() and " " not in text and len(text) <= LONGEST_ENDPOINT
    has_login = url.user is not None or url.password is not None
    return is_plain and url.scheme in ("http", "https") and bool(url.host and url.port) and not has_login


def _decoded(text: str) -> bytes:
    return base64.b64decode(text.rstrip("=") + "=" * (-len(text.rstrip("=")) % 4), b"-_", validate=True)
