"""Feishu and Lark, through the long connection."""

import json

from adapters.feishu.config import SCOPES, FeishuConfig
from adapters.registry import Platform, lazy
from adapters.setup import Dialogue, Setup


def _ask(dialogue: Dialogue) -> None:
    dialogue.ask("domain", "Is the app on feishu or on lark?", "feishu")


SETUP = Setup(
    guide="Create a custom app at https://open.feishu.cn/app or https://open.larksuite.com/app, and add the "
    "feature Bot. Under Permissions & Scopes, import the line below. Then publish a version. The id and the "
    f"secret are under Credentials & Basic Info.\n{json.dumps({'scopes': {'tenant': SCOPES, 'user': []}})}",
    ask=_ask,
)
PLATFORM = Platform(FeishuConfig, lazy("adapters.feishu.channel:FeishuChannel"), SETUP)
