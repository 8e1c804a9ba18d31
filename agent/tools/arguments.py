"""Reads a call's arguments as models write them, where the schema leaves no doubt about the meaning."""

import re
from contextlib import suppress
from typing import Any

import msgspec

LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")


def decoded(arguments: str) -> Any:
    return msgspec.json.decode(arguments.strip() or "{}")


def fitted(value: Any, schema: dict[str, Any]) -> Any:
    """`value` in the schema's shape. What cannot be brought into it is left for the check to refuse."""
    kind = schema.get("type")
    if isinstance(value, str) and kind in ("object", "array"):
        value = _unwrapped(value, kind)
    if kind == "object" and isinstance(value, dict):
        parts = schema.get("properties") or {}
        return {name: fitted(part, _schema(parts.get(name))) for name, part in value.items()}
    if kind == "array" and value is not None:
        items = value if isinstance(value, list) else [value]
        return [fitted(item, _schema(schema.get("items"))) for item in items]
    if kind == "string":
        return _text(value, schema.get("enum") or ())
    if kind in ("integer", "number", "boolean") and isinstance(value, str):
        wanted = {"integer": int, "number": float, "boolean": bool}[kind]
        with suppress(msgspec.ValidationError):
            return msgspec.convert(value.strip().removeprefix("#"), wanted, strict=False)
    return value


def _schema(part: object) -> dict[str, Any]:
    """A schema from elsewhere may also be `true`, or a list."""
    return part if isinstance(part, dict) else {}


def _unwrapped(text: str, kind: str) -> Any:
    """JSON in a string, or a list with an item on each line."""
    if text.lstrip().startswith(("{", "[")):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(text)
    if kind == "array":
        return [LIST_MARK.sub("", line).strip() for line in text.splitlines() if line.strip()]
    return text if text.strip() else {}


def _text(value: Any, choices: Any) -> Any:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if type(value) in (int, float):
        return str(value)
    if isinstance(value, str) and value not in choices and value.strip().lower() in choices:
        return value.strip().lower()
    return value
