"""Buttons, as cards below their message. A card can be changed only within five seconds of a press."""

import secrets

from adapters.channel import Outgoing
from adapters.wecom.connection import Json

MOST_BUTTONS = 6
TITLE_CHARS, NOTE_CHARS, LABEL_CHARS = 26, 30, 10  # what the apps show


def cards_for(message: Outgoing) -> list[Json]:
    cards = []
    for first in range(0, len(message.buttons), MOST_BUTTONS):
        some = message.buttons[first : first + MOST_BUTTONS]
        card: Json = {
            "card_type": "button_interaction",
            "task_id": f"{message.key}@{secrets.token_hex(6)}",  # WeCom takes none twice
            "main_title": {"title": _clipped(message.page.text.partition("\n")[0], TITLE_CHARS) or "…"},
            "button_list": [
                {"text": button.label, "style": 2, "key": f"{number} {button.command}"}
                for number, button in enumerate(some)
            ],
        }
        if any(len(button.label) > LABEL_CHARS for button in some):
            card["sub_title_text"] = "\n".join(f"• {button.label}" for button in some)
        cards.append(card)
    return cards


def showing_press(card: Json, key: str) -> Json:
    """The buttons stay, since Mynah may yet refuse the press."""
    label = next((button["text"] for button in card["button_list"] if button["key"] == key), "")
    return card | {"main_title": card["main_title"] | {"desc": _clipped(f"→ {label}", NOTE_CHARS)}}


def command_of(key: str) -> str:
    return key.partition(" ")[2]


def message_of(task_id: str) -> str:
    return task_id.partition("@")[0]


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
