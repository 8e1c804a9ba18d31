"""The `[channels.feishu]` section."""

import re

from adapters.channel import ChannelConfig, check_ids, checked_url

DOMAINS = {"feishu": "https://open.feishu.cn", "lark": "https://open.larksuite.com"}
DOMAINS["飞书"] = DOMAINS["feishu"]
SCOPES = (
    "contact:contact.base:readonly",
    "contact:user.base:readonly",
    "im:chat:readonly",
    "im:message",
    "im:message.group_at_msg:readonly",
    "im:message.group_msg",
    "im:message.p2p_msg:readonly",
    "im:resource",
)


class FeishuConfig(ChannelConfig, kw_only=True, forbid_unknown_fields=True):
    app_id: str  # starts with cli_; under Credentials & Basic Info
    app_secret: str  # beside the App ID
    domain: str = "feishu"  # "lark" for an app made at open.larksuite.com, or a private deployment's URL
    previews: bool = True  # show replies while they are written, for one API call every two seconds

    def __post_init__(self) -> None:
        self.app_id, self.app_secret = self.app_id.strip(), self.app_secret.strip()
        if not re.fullmatch(r"cli_\w+", self.app_id, re.ASCII):
            raise ValueError("app_id must start with cli_; copy it from the app's Credentials & Basic Info")
        if not re.fullmatch(r"[!-~]+", self.app_secret) or "*" in self.app_secret:
            raise ValueError("app_secret is not one; copy it from the app's Credentials & Basic Info")
        if self.domain.strip().lower() not in DOMAINS and "://" not in self.domain:
            raise ValueError('domain must be "feishu", "lark", or a URL that starts with https://')
        self.domain = checked_url("domain", DOMAINS.get(self.domain.strip().lower(), self.domain))
        for users in (self.allow, self.admins):
            check_ids(users, r"ou_\w+", "user's open_id such as ou_7d8a6e6d (the log names whoever writes)")
        check_ids(self.rooms, r"oc_\w+", "group id such as oc_5ad11d72 (the log names a group that calls)")
