"""Declares tools so that a backend which holds its output to the schema can still fill every argument."""

from typing import Any

from msgspec.structs import replace

from agent.models.types import ToolSpec


def fillable(tool: ToolSpec) -> ToolSpec:
    """Such a backend writes `{}` for an object with no declared keys, and some ignore `additionalProperties`.

    So that object is asked for as JSON in a string, which the tool's parser reads.
    """
    if not tool.parameters.get("properties"):
        return tool
    return replace(tool, parameters=_declared(tool.parameters))


def _declared(schema: Any) -> Any:
    kind = schema.get("type") if isinstance(schema, dict) else None
    if kind == "array" and "items" in schema:
        return schema | {"items": _declared(schema["items"])}
    if kind != "object":
        return schema
    if parts := schema.get("properties"):
        return schema | {"properties": {name: _declared(part) for name, part in parts.items()}}
    return {"type": "string", "description": f"{schema.get('description', '')} A JSON object.".lstrip()}
