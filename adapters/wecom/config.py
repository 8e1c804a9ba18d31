"""The `[channels.wecom]` section."""

import re

from adapters.channel import ChannelConfig, check_ids, checked_url


class WeComConfig(ChannelConfig, kw_only=True, forbid_unknown_fields=True):
    bot_id: str  # the Bot ID, on the bot's page under API mode, long connection
    secret: str  # the Secret beside it
    api_url: str = "https://openws.work.weixin.qq.com"  # the long connection of a private deployment

    def __post_init__(self) -> None:
        self.bot_id, self.secret = self.bot_id.strip(), self.secret.strip()
        for name, value in (("bot_id", self.bot_id), ("secret", self.secret)):
            if not re.fullmatch(r"[!-~]+", value):
                raise ValueError(f"{name} must be one word; copy it from the bot's page in WeCom")
        self.api_url = checked_url("api_url", re.sub(r"^\s*ws", "http", self.api_url))
        for users in (self.allow, self.admins):
            check_ids(users, r"[\w@.-]+", "WeCom user id (the log names it when that person writes)")
        check_ids(self.rooms, r"[\w-]+", "WeCom group id (the log names it when Mynah is mentioned there)")
