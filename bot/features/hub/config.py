"""The `[hub]` section."""

import hmac
import re

from msgspec import Struct

MIN_SECRET_CHARS = 32


class HubConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    secret: str = ""  # makes this install a hub; it signs the tokens, and has at least 32 characters
    host: str = "127.0.0.1"  # the address that the hub listens on
    port: int = 6963  # its port, which serves nothing else
    url: str = ""  # another install's hub, to use from this one
    token: str = ""  # from `mynah hub token add` on that install

    def __post_init__(self) -> None:
        self.url = self.url.strip().rstrip("/")
        self.token = self.token.strip()
        if self.secret and self.url:
            raise ValueError("set either secret, to be a hub, or url, to use one")
        if 0 < len(self.secret) < MIN_SECRET_CHARS:
            raise ValueError(f"secret must have at least {MIN_SECRET_CHARS} characters")
        if not 0 < self.port <= 65535:
            raise ValueError("port must be from 1 to 65535")
        if (self.url or self.token) and not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", self.url):
            raise ValueError("url must be like https://hub.example.org")
        if self.url and not re.fullmatch(r"[\w.-]+", self.token, re.A):
            raise ValueError("token must be what `mynah hub token add` printed on the hub")

    def signed(self, key: str) -> str:
        """A hub token is a key from the token store with its signature, so a new `secret` ends them all."""
        return f"{key}.{hmac.new(self.secret.encode(), f'mynah-hub:{key}'.encode(), 'sha256').hexdigest()}"
