"""The `[channels.slack]` section."""

import re
from pathlib import Path

from adapters.channel import ChannelConfig, check_ids, checked_url

MANIFEST = Path(__file__).with_name("manifest.yaml")  # for Slack's "Create an app from a manifest"


class SlackConfig(ChannelConfig, kw_only=True, forbid_unknown_fields=True):
    bot_token: str  # starts with xoxb-; under OAuth & Permissions
    app_token: str  # starts with xapp-; under Basic Information, with the scope connections:write
    api_url: str = "https://slack.com/api"  # another Slack, such as GovSlack

    def __post_init__(self) -> None:
        self.bot_token, self.app_token = self.bot_token.strip(), self.app_token.strip()
        if not re.fullmatch(r"xoxb-[\w-]+", self.bot_token, re.ASCII):
            raise ValueError("bot_token must start with xoxb-; copy it from the app's OAuth & Permissions")
        if not re.fullmatch(r"xapp-[\w-]+", self.app_token, re.ASCII):
            raise ValueError("app_token must start with xapp-; make one under the app's Basic Information")
        self.api_url = checked_url("api_url", self.api_url)
        users = self.admins if self.allow == "workspace" else self.allow + self.admins
        check_ids(users, "[UW][A-Z0-9]+", "member id such as U012AB3CD (profile, Copy member ID)")
        check_ids(self.rooms, "[CG][A-Z0-9]+", "channel id such as C012AB3CD (channel details, About)")
