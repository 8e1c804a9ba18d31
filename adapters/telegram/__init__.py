"""Telegram, through its Bot API."""

from adapters.registry import Platform, lazy
from adapters.setup import Setup
from adapters.telegram.config import TelegramConfig

SETUP = Setup(guide="Send /newbot to https://t.me/BotFather, which answers with a token.")
PLATFORM = Platform(
    TelegramConfig, lazy("adapters.telegram.channel:TelegramChannel"), SETUP, enabled_by="token"
)
