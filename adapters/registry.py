"""Finds a platform's adapter without importing the libraries of the others."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from msgspec import Struct

from adapters.channel import Channel, ChannelConfig

BUILT_IN = ("telegram", "discord", "slack", "matrix")


class Platform(Struct, frozen=True):
    """What an adapter's module offers as `PLATFORM`, or a `mynah.channels` entry point names."""

    config: type[ChannelConfig]
    connect: Callable[[str, Any, Path], Channel]


def lazy(channel_class: str) -> Callable[[str, Any, Path], Channel]:
    """A `connect` that imports "module:Class", and with it the platform's library, when it is called."""
    return lambda *arguments: resolve_name(channel_class)(*arguments)


def find_platform(name: str) -> Platform | None:
    if name in BUILT_IN:
        platform: Platform = import_module(f"adapters.{name}").PLATFORM
        return platform
    from importlib.metadata import entry_points

    return next((point.load() for point in entry_points(group="mynah.channels", name=name)), None)
