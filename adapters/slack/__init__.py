"""Slack, through Socket Mode."""

from adapters.registry import Platform, lazy
from adapters.setup import Setup
from adapters.slack.config import MANIFEST, SlackConfig

SETUP = Setup(
    guide="At https://api.slack.com/apps, create an app from the manifest above, and install it. The bot "
    "token is under OAuth & Permissions. Make the app token under Basic Information, with connections:write.",
    manifest=MANIFEST,
    claim_hint="On Slack, write !claim {code}",
)
PLATFORM = Platform(SlackConfig, lazy("adapters.slack.channel:SlackChannel"), SETUP, enabled_by="bot_token")
