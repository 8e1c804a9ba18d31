"""Discord, through its gateway and REST API."""

from pathlib import Path

from adapters.channel import Channel
from adapters.discord.config import DiscordConfig
from adapters.registry import Platform


def _connect(name: str, config: DiscordConfig, folder: Path) -> Channel:
    from adapters.discord.channel import DiscordChannel

    return DiscordChannel(name, config, folder)


PLATFORM = Platform(DiscordConfig, _connect)
