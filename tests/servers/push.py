"""A Web Push service on loopback, together with its devices.

It checks each request as RFC 8030 and RFC 8292 ask, and decrypts it by RFC 8291, without Mynah's libraries.
"""

import base64
import json
import os
import re
import time
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import RawTestServer
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

CURVE = ec.SECP256R1()
LARGEST_BODY = 3000  # what all services take


def encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def decoded(text):
    return base64.urlsafe_b64decode(text + "==")


class Device:
    def __init__(self, endpoint, server_key):
        self.endpoint, self.server_key = endpoint, server_key
        self.received = []  # the decrypted payloads
        self.tries = []  # the headers of every request
        self.status = 201  # how its service answers
        self.headers = {}
        self._key = ec.generate_private_key(CURVE)
        self._public = self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        self._auth = os.urandom(16)

    @property
    def subscription(self):
        """As `PushSubscription.toJSON` gives it."""
        keys = {"p256dh": encoded(self._public), "auth": encoded(self._auth)}
        return {"endpoint": self.endpoint, "expirationTime": None, "keys": keys}

    @property
    def texts(self):
        return [payload["text"] for payload in self.received]

    def decrypt(self, body):
        salt, end = body[:16], 21 + body[20]
        sender = body[21:end]
        shared = self._key.exchange(ec.ECDH(), ec.EllipticCurvePublicKey.from_encoded_point(CURVE, sender))
        secret = HKDF(SHA256(), 32, self._auth, b"WebPush: info\0" + self._public + sender).derive(shared)
        key = HKDF(SHA256(), 16, salt, b"Content-Encoding: aes128gcm\0").derive(secret)
        nonce = HKDF(SHA256(), 12, salt, b"Content-Encoding: nonce\0").derive(secret)
        padded = AESGCM(key).decrypt(nonce, body[end:], None).rstrip(b"\0")
        assert padded.endswith(b"\2")
        return json.loads(padded[:-1])


class PushService:
    def __init__(self):
        self.host = ""
        self.devices = {}  # by path

    def subscribe(self, server_key):
        path = f"/send/{encoded(os.urandom(12))}%3A"  # real ones hold escapes, which must stay as they are
        self.devices[path] = Device(f"http://{self.host}{path}", server_key)
        return self.devices[path]

    async def handle(self, request):
        device, body, headers = self.devices[request.raw_path], await request.read(), request.headers
        device.tries.append(headers)
        self._check_signature(headers["Authorization"], device)
        assert request.method == "POST" and len(body) <= LARGEST_BODY
        assert headers["Content-Encoding"] == "aes128gcm" and int(headers["TTL"]) > 0
        assert re.fullmatch(r"[\w-]{1,32}", headers["Topic"]) and len(headers["Topic"]) % 4 == 0
        if device.status == 201:
            device.received.append(device.decrypt(body))
        return web.Response(status=device.status, headers=device.headers)

    def _check_signature(self, authorization, device):
        signed, signature, key = re.fullmatch(r"vapid t=(.+)\.(.+), ?k=(.+)", authorization).groups()
        assert key == device.server_key
        r, s = (int.from_bytes(half) for half in (decoded(signature)[:32], decoded(signature)[32:]))
        signer = ec.EllipticCurvePublicKey.from_encoded_point(CURVE, decoded(key))
        signer.verify(encode_dss_signature(r, s), signed.encode(), ec.ECDSA(SHA256()))
        claims = json.loads(decoded(signed.partition(".")[2]))
        assert claims["aud"] == f"http://{self.host}" and claims["sub"].startswith(("mailto:", "https:"))
        assert 0 < claims["exp"] - time.time() <= 86_400


@asynccontextmanager
async def running_push_service():
    service = PushService()
    async with RawTestServer(service.handle, host="127.0.0.1") as server:
        service.host = f"127.0.0.1:{server.port}"
        yield service
