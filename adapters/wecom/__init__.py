"""WeCom (企业微信), through an AI bot's long connection."""

from adapters.registry import Platform, lazy
from adapters.setup import Setup
from adapters.wecom.config import WeComConfig

SETUP = Setup(
    guide="In WeCom, open Workspace, AI Bot (工作台, 智能机器人), and create a bot in API mode (API 模式) "
    "with the long connection (长连接). Name it without spaces. Its page shows the Bot ID and the Secret."
)
PLATFORM = Platform(
    WeComConfig, lazy("adapters.wecom.channel:WeComChannel"), SETUP, enabled_by="bot_id", hears_rooms=False
)
