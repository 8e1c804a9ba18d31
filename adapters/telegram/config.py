"""The `[channels.telegram]` section."""

import re

from adapters.channel import ChannelConfig, check_ids, checked_url


class TelegramConfig(ChannelConfig, kw_only=True, forbid_unknown_fields=True):
    token: str  # the bot's token, from @BotFather
    api_url: str = "https://api.telegram.org"  # a self-hosted Bot API server

    def __post_init__(self) -> None:
        self.token = self.token.strip()
        if not re.fullmatch(r"\d+:[\w-]+", self.token, re.ASCII):
            raise ValueError("token must look like 123456:ABC-def; copy the whole of it from @BotFather")
        self.api_url = checked_url("api_url", self.api_url)
        for users in (self.allow, self.admins):
            check_ids(users, r"\d+", "numeric user id (the log names it when that person writes)")
        check_ids(self.rooms, r"-\d+", "group id such as -1001234567890")
