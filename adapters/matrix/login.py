"""The account's lasting secrets, logging in, and cross-signing."""

import secrets
from pathlib import Path
from typing import Self
from urllib.parse import quote

import msgspec
from Crypto.Signature import eddsa
from msgspec import Struct, field
from nio.api import Api as NioApi
from unpaddedbase64 import encode_base64

from adapters.channel import Misconfigured
from adapters.files import write_private
from adapters.matrix.api import Api, Denied, Json, LoggedOut, route
from adapters.matrix.config import MatrixConfig


class Login(Struct):
    """Kept beside the key store. Without it the store cannot be read, nor the device signed."""

    device_id: str = field(default_factory=lambda: f"MYNAH{secrets.token_hex(4).upper()}")
    token: str = ""
    pickle_key: str = field(default_factory=lambda: secrets.token_hex(16))
    master_seed: bytes = field(default_factory=lambda: secrets.token_bytes(32))
    signing_seed: bytes = field(default_factory=lambda: secrets.token_bytes(32))

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / "login.json"
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls) if path.exists() else cls()
        except msgspec.DecodeError:
            raise Misconfigured(f"{path} is damaged; restore it, or remove its folder") from None

    def save(self, folder: Path) -> None:
        write_private(folder / "login.json", msgspec.json.encode(self))


def account_folder(folder: Path, user: str) -> Path:
    own = folder / quote(user, safe="")
    for each in (folder, own):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
        each.chmod(0o700)
    return own


async def log_in(api: Api, config: MatrixConfig, folder: Path) -> Login:
    """Give `api` a working token, for the same device as last time."""
    login = Login.load(folder)
    before = msgspec.structs.replace(login)
    api.token = config.access_token or login.token
    try:
        who = await api.call("GET", route("account", "whoami")) if api.token else None
    except LoggedOut:
        if config.access_token:
            raise Misconfigured(
                "Matrix needs a new login: replace `access_token`, or set `password` instead"
            ) from None
        who = None
    if who is None:
        api.token = ""
        request = _password(config) | {"device_id": login.device_id, "initial_device_display_name": "Mynah"}
        try:
            who = await api.call("POST", route("login"), request)
        except Denied as refusal:
            raise Misconfigured(f"{refusal}; check `homeserver`, `user` and `password`") from None
        api.token = login.token = who["access_token"]
    if who["user_id"] != config.user:
        raise Misconfigured(f"this login belongs to {who['user_id']}; set `user` to that")
    if "device_id" not in who:
        raise Misconfigured("`access_token` has no device, which encryption needs; set `password` instead")
    login.device_id = who["device_id"]
    if login != before:
        login.save(folder)
    return login


def _password(config: MatrixConfig) -> Json:
    identifier = {"type": "m.id.user", "user": config.user}
    return {"type": "m.login.password", "identifier": identifier, "password": config.password}


class Identity:
    """The account's cross-signing keys, and what the server has published. nio has no cross-signing."""

    def __init__(self, api: Api, config: MatrixConfig, login: Login) -> None:
        self._api, self._config, self._user, self._login = api, config, config.user, login
        self._master, self._signing = _Key(login.master_seed), _Key(login.signing_seed)
        self.device: Json | None = None
        self._published_master: list[str] = []

    async def look_up(self) -> Self:
        found = await self._api.call("POST", route("keys", "query"), {"device_keys": {self._user: []}})
        self.device = found["device_keys"].get(self._user, {}).get(self._login.device_id)
        self._published_master = [*found.get("master_keys", {}).get(self._user, {}).get("keys", {}).values()]
        return self

    @property
    def obstacle(self) -> str:
        """Why the device cannot be signed, if it cannot."""
        if self._published_master in ([], [self._master.public]) or self._is_signed_by_other_client():
            return ""
        if self._config.reset_identity and self._config.password:
            return ""
        return (
            f"Another client made the cross-signing keys of {self._user}, so Mynah cannot sign its device "
            "and strict clients will not talk to it. Set `password` and `reset_identity = true`."
        )

    def _is_signed_by_other_client(self) -> bool:
        return self._signers() > {f"ed25519:{self._login.device_id}"} and not self._has_own_signature()

    def _has_own_signature(self) -> bool:
        return self._signing.id in self._signers()

    def _signers(self) -> set[str]:
        return set(self.device["signatures"].get(self._user, ())) if self.device else set()

    async def sign_device(self) -> None:
        if self.device is None or self.obstacle or self._is_signed_by_other_client():
            return
        if self._published_master != [self._master.public]:
            await self._publish()
        if not self._has_own_signature():
            signed = {self._login.device_id: self._signing.signed(self.device, self._user)}
            await self._api.call("POST", route("keys", "signatures", "upload"), {self._user: signed})

    async def _publish(self) -> None:
        signing = self._signing.described(self._user, "self_signing")
        keys = {
            "master_key": self._master.described(self._user, "master"),
            "self_signing_key": self._master.signed(signing, self._user),
        }
        path = route("keys", "device_signing", "upload")
        try:
            await self._api.call("POST", path, keys)
        except Denied as challenge:
            if "session" not in challenge.body or not self._config.password:
                raise
            proof = _password(self._config) | {"session": challenge.body["session"]}
            await self._api.call("POST", path, keys | {"auth": proof})


class _Key:
    def __init__(self, seed: bytes) -> None:
        self._private = eddsa.import_private_key(seed)
        self.public = encode_base64(self._private.public_key().export_key(format="raw"))
        self.id = f"ed25519:{self.public}"

    def described(self, user: str, usage: str) -> Json:
        return {"user_id": user, "usage": [usage], "keys": {self.id: self.public}}

    def signed(self, value: Json, user: str) -> Json:
        bare = {key: item for key, item in value.items() if key not in ("signatures", "unsigned")}
        signature = eddsa.new(self._private, "rfc8032").sign(NioApi.to_canonical_json(bare).encode())
        return bare | {"signatures": {user: {self.id: encode_base64(signature)}}}
