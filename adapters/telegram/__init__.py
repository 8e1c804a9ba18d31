"""Telegram, through its Bot API."""

from pathlib import Path

from adapters.channel import Channel
from adapters.registry import Platform
from adapters.telegram.config import TelegramConfig


def _connect(name: str, config: TelegramConfig, folder: Path) -> Channel:
    from adapters.telegram.channel import TelegramChannel

    return TelegramChannel(name, config, folder)


PLATFORM = Platform(TelegramConfig, _connect)
