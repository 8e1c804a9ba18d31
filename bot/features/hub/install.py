"""The knowledge hub: serving one, and using one. Without a `[hub]` section, none of it is loaded."""

import re
from functools import partial

from msgspec import Struct

from bot.app import App

SHORTEST_SECRET = 32


class HubConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    secret: str = ""  # makes this install a hub; it signs the tokens, and has at least 32 characters
    host: str = "127.0.0.1"  # the address that the hub listens on
    port: int = 6963  # its port, which serves nothing else
    url: str = ""  # another install's hub, to use from this one
    token: str = ""  # from `mynah hub token add` on that install

    def __post_init__(self) -> None:
        self.url, self.token = self.url.strip().rstrip("/"), self.token.strip()
        if self.secret and self.url:
            raise ValueError("set either secret, to be a hub, or url, to use one")
        if 0 < len(self.secret) < SHORTEST_SECRET:
            raise ValueError(f"secret must have at least {SHORTEST_SECRET} characters")
        if not 0 < self.port <= 65535:
            raise ValueError("port must be from 1 to 65535")
        if (self.url or self.token) and not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", self.url):
            raise ValueError("url must be like https://hub.example.org")
        if self.url and not re.fullmatch(r"[\w.-]+", self.token, re.A):
            raise ValueError("token must be what `mynah hub token add` printed on the hub")


async def serve(app: App, config: HubConfig) -> None:
    from bot.features.hub import server

    await server.serve(app.store, config)


def install(app: App) -> None:
    config = app.settings("hub", HubConfig)
    if config.secret:
        app.services.append(partial(serve, app, config))
    if config.secret or config.url:
        from bot.features.hub import service

        app.agent.toolbox.add(*service.tools(app))
        app.commands.add("hub", "Publish to the hub", service.command, usage=service.USAGE, role="admin")
