"""The `[channels.whatsapp]` section."""

import re

from adapters.channel import ChannelConfig, check_ids, checked_url

USER_ID = r"user:[\w.-]+"


class WhatsAppConfig(ChannelConfig, kw_only=True, forbid_unknown_fields=True):
    token: str  # the agent's API key, from its chat's info
    api_url: str = "https://api.whatsapp.com/agent/v1"  # the Agent Platform's address

    def __post_init__(self) -> None:
        self.token = self.token.strip()
        if not re.fullmatch(r"[!-~]+", self.token):
            raise ValueError("token must be the agent's API key; copy it from the info of the agent's chat")
        self.api_url = checked_url("api_url", self.api_url)
        for users in (self.allow, self.admins):
            check_ids(
                users, USER_ID, "WhatsApp id such as user:123 (the log names it when that person writes)"
            )
        if self.rooms:
            raise ValueError("a WhatsApp agent cannot join groups, so leave `rooms` out")
