"""Discord, through its gateway and REST API."""

from adapters.discord.config import DiscordConfig
from adapters.registry import Platform, lazy
from adapters.setup import Setup

SETUP = Setup(
    guide="Make an application at https://discord.com/developers/applications. On its Bot page, "
    "switch on Message Content Intent, and reset the token to see it."
)
PLATFORM = Platform(DiscordConfig, lazy("adapters.discord.channel:DiscordChannel"), SETUP, enabled_by="token")
