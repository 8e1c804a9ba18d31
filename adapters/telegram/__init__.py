"""Telegram, through its Bot API."""

from adapters.registry import Platform, lazy
from adapters.telegram.config import TelegramConfig

PLATFORM = Platform(TelegramConfig, lazy("adapters.telegram.channel:TelegramChannel"))
