"""Feishu and Lark, through the long connection."""

from adapters.feishu.config import FeishuConfig
from adapters.registry import Platform, lazy

PLATFORM = Platform(FeishuConfig, lazy("adapters.feishu.channel:FeishuChannel"))
