"""Finds a platform's adapter without importing the others. Each folder here with a `config.py` is one."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from msgspec import Struct

from adapters.channel import Channel, ChannelConfig, Misconfigured
from adapters.setup import Setup

_LISTED_FIRST = ("telegram", "discord", "slack", "matrix")
_FOLDERS = sorted(path.parent.name for path in Path(__file__).parent.glob("*/config.py"))
BUILT_IN = tuple(dict.fromkeys([*_LISTED_FIRST, *_FOLDERS]))


class Extra(Struct, frozen=True):
    """An optional dependency of the package."""

    name: str
    modules: tuple[str, ...]  # the top-level modules that it brings

    def require(self) -> None:
        if missing := [module for module in self.modules if not find_spec(module)]:
            raise Misconfigured(
                f"{missing[0]} is not installed: pip install '.[{self.name}]' in Mynah's checkout"
            )


class Platform(Struct, frozen=True):
    """What an adapter's module offers as `PLATFORM`, or a `mynah.channels` entry point names."""

    config: type[ChannelConfig]
    connect: Callable[[str, Any, Path], Channel]
    setup: Setup = Setup()
    enabled_by: str = ""  # a key whose variable is enough to switch a built-in platform on
    extra: Extra | None = None
    is_chat: bool = True  # people have accounts there, so set-up offers it, and one can become the admin
    hears_rooms: bool = True  # a bot also gets a room's messages that do not mention it
    copies: str = ""  # what the operator holds of a person outside Mynah, as an erasure's reply names it


def lazy(channel_class: str) -> Callable[[str, Any, Path], Channel]:
    """A `connect` that imports "module:Class", and with it the platform's library, when it is called."""
    return lambda *arguments: resolve_name(channel_class)(*arguments)


def built_in(name: str) -> Platform:
    platform: Platform = import_module(f"adapters.{name}").PLATFORM
    return platform


def chat_platforms() -> list[str]:
    return [name for name in BUILT_IN if built_in(name).is_chat]


def find_platform(name: str) -> Platform | None:
    if name in BUILT_IN:
        return built_in(name)
    from importlib.metadata import entry_points

    return next((point.load() for point in entry_points(group="mynah.channels", name=name)), None)


def platform_of(name: str, config: ChannelConfig) -> Platform | None:
    return find_platform(config.type or name)
