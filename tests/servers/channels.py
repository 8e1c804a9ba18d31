"""The server of every built-in platform: `SERVERS`, and the `SERVER` of each other one's module here."""

from importlib import import_module

from adapters.registry import chat_platforms
from tests.servers.platforms import SERVERS

OTHERS = [name for name in chat_platforms() if name not in SERVERS]


def server_of(name):
    return SERVERS.get(name) or import_module(f"tests.servers.{name}").SERVER
