"""Words for the kinds of Telegram message that have no text of their own."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

Json = dict[str, Any]
_MEDIA = {kind: kind for kind in ("photo", "audio", "video", "document")}
_MEDIA |= {"voice_note": "voice", "animation": "video"}
_PARTS = ("summary", "blocks", "items", "caption", "credit")


class Special(Struct, kw_only=True):
    sticker: Json | None = None
    venue: Json | None = None  # it comes with a `location` too
    location: Json | None = None
    contact: Json | None = None
    poll: Json | None = None
    checklist: Json | None = None
    dice: Json | None = None
    rich_message: Json | None = None
    story: Any = None
    game: Any = None
    paid_media: Any = None
    invoice: Any = None

    def described(self, is_dropped: Callable[[Json], bool] = lambda span: False) -> str:
        """`is_dropped` is asked about each span of a rich message."""
        if self.rich_message:
            return _Rich(is_dropped).block(self.rich_message).strip()
        if self.sticker:
            return f"[sticker {self.sticker.get('emoji', '')}]"
        if venue := self.venue:
            return f"[place: {venue.get('title')}, {venue.get('address')}] {_location(venue.get('location'))}"
        if self.location:
            return _location(self.location)
        if card := self.contact:
            name = f"{card.get('first_name')} {card.get('last_name', '')}".strip()
            return f"[contact {name}, {card.get('phone_number')}]"
        if poll := self.poll:
            return "\n".join([f"[poll: {poll.get('question')}]", *map(_option, poll.get("options", ()))])
        if checklist := self.checklist:
            tasks = map(_task, checklist.get("tasks", ()))
            return "\n".join([f"[checklist: {checklist.get('title')}]", *tasks])
        if self.dice:
            return f"[{self.dice.get('emoji')} thrown: {self.dice.get('value')}]"
        kinds = (kind for kind in ("story", "game", "paid_media", "invoice") if getattr(self, kind))
        return next((f"[{kind.replace('_', ' ')}, which cannot be read here]" for kind in kinds), "")


def within(node: Any) -> Iterator[Json]:
    """Every block and span of a rich message."""
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from within(child)


def media_in(rich_message: Json | None) -> list[Json]:
    """The file of each block that has one, under the name that a message would have for it."""
    blocks = (block for block in within(rich_message) if block.get("type") in _MEDIA)
    return [{_MEDIA[block["type"]]: block.get(block["type"])} for block in blocks]


def author_of(origin: Json) -> str:
    """Who first wrote a message that is forwarded, or quoted from another chat."""
    user, chat = origin.get("sender_user") or {}, origin.get("sender_chat") or origin.get("chat") or {}
    name = f"{user.get('first_name', '')} {user.get('last_name', '')}".strip()
    return str(name or origin.get("sender_user_name") or chat.get("title") or "")


class _Rich(Struct):
    """Goes by fields more than by types, so that the words of a newer kind of block are read too."""

    is_dropped: Callable[[Json], bool]

    def block(self, node: Any) -> str:
        if isinstance(node, list) and all(isinstance(one, dict) for one in node):
            return "\n".join(filter(None, map(self.block, node)))
        if not isinstance(node, dict):
            return self.span(node)
        rows = (" | ".join(map(self.span, row)) for row in node.get("cells", ()))
        parts = (self.block(node.get(name)) for name in _PARTS)
        text = "\n".join(filter(None, [self.span(node), _location(node.get("location")), *parts, *rows]))
        if "label" in node:  # an item of a list
            box = _box(node.get("is_checked")) if node.get("has_checkbox") else ""
            return " ".join(filter(None, [str(node["label"]), box, text]))
        return text

    def span(self, node: Any) -> str:
        if isinstance(node, list):
            return "".join(map(self.span, node))
        if not isinstance(node, dict):
            return node if isinstance(node, str) else ""
        if self.is_dropped(node):
            return ""
        text = self.span(node.get("text") or node.get("expression") or node.get("alternative_text"))
        return f"{text} ({node['url']})" if node.get("url", text) != text else text


def _location(place: Json | None) -> str:
    return f"[location {place.get('latitude')}, {place.get('longitude')}]" if place else ""


def _option(option: Json) -> str:
    votes = option.get("voter_count")
    return f"- {option.get('text')}" + (f" (votes: {votes})" if votes else "")


def _task(task: Json) -> str:
    return f"- {_box(task.get('completion_date'))} {task.get('text')}"


def _box(is_ticked: object) -> str:
    return "[x]" if is_ticked else "[ ]"
