"""Discord, through its gateway and REST API."""

from adapters.discord.config import DiscordConfig
from adapters.registry import Platform, lazy

PLATFORM = Platform(DiscordConfig, lazy("adapters.discord.channel:DiscordChannel"))
