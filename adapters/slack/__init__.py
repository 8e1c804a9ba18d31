"""Slack, through Socket Mode."""

from pathlib import Path

from adapters.channel import Channel
from adapters.registry import Platform
from adapters.slack.config import SlackConfig


def _connect(name: str, config: SlackConfig, folder: Path) -> Channel:
    from adapters.slack.channel import SlackChannel

    return SlackChannel(name, config, folder)


PLATFORM = Platform(SlackConfig, _connect)
