"""Slack, through Socket Mode."""

from adapters.registry import Platform, lazy
from adapters.slack.config import SlackConfig

PLATFORM = Platform(SlackConfig, lazy("adapters.slack.channel:SlackChannel"))
