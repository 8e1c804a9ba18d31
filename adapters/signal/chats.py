"""A direct chat's id is the person's UUID. A group's is Signal's own, without what an address cannot hold."""

import re
from typing import Any

USER = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
GROUP = r"[\w-]{43}"


def is_group(chat: str) -> bool:
    return not re.fullmatch(USER, chat)


def chat_of(group_id: str) -> str:
    return group_id.rstrip("=").replace("+", "-").replace("/", "_")


def target(chat: str) -> dict[str, Any]:
    """How a request names the chat."""
    if is_group(chat):
        return {"groupId": chat.replace("-", "+").replace("_", "/") + "=" * (-len(chat) % 4)}
    return {"recipient": [chat]}
