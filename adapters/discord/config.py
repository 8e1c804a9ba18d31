"""The `[channels.discord]` section."""

import re

from adapters.channel import ChannelConfig, check_ids, checked_url


class DiscordConfig(ChannelConfig, kw_only=True, forbid_unknown_fields=True):
    token: str  # the bot's token, from the Bot page of the Developer Portal
    api_url: str = "https://discord.com/api/v10"  # another address for the REST API, such as a proxy's

    def __post_init__(self) -> None:
        self.token = self.token.strip().removeprefix("Bot ")
        if not re.fullmatch(r"[\w.-]+", self.token, re.ASCII):
            raise ValueError("token is not a bot token; copy it from the Bot page of the Developer Portal")
        self.api_url = checked_url("api_url", self.api_url)
        for ids in (self.allow, self.admins, self.rooms):
            check_ids(ids, r"\d+", "numeric id (in Developer Mode, right-click and Copy ID)")
