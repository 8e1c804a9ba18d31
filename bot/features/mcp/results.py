"""What a server answers, as text for the model. Pictures and other files are saved in the workspace."""

import base64
import json
import mimetypes
from contextlib import suppress
from typing import TYPE_CHECKING

from agent import file_records, workspace
from agent.approvals import digest
from agent.context import TurnContext

if TYPE_CHECKING:
    from mcp import types


async def of_call(context: TurnContext, result: "types.CallToolResult") -> str:
    parts = [await _of_block(context, block) for block in result.content]
    data = result.structured_content
    if data is not None and not any(_says_the_same(part, data) for part in parts):
        parts.append(json.dumps(data, ensure_ascii=False))
    return "\n".join(parts) or "Done."


async def of_resource(
    context: TurnContext, resource: "types.TextResourceContents | types.BlobResourceContents"
) -> str:
    if hasattr(resource, "text"):
        return resource.text
    return await _saved(context, resource.blob, resource.mime_type or "")


def listing(page: "types.ListResourcesResult") -> str:
    lines = [f"{one.uri}: {one.title or one.name}. {one.description or ''}".strip() for one in page.resources]
    more = [f"For more, pass page={json.dumps(page.next_cursor)}."] if page.next_cursor else []
    return "\n".join([*lines, *more]) or "It has no resources."


async def _of_block(context: TurnContext, block: "types.ContentBlock") -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource":
        return await of_resource(context, block.resource)
    if block.type == "resource_link":
        return f"[{block.name}]({block.uri})"
    return await _saved(context, block.data, block.mime_type)


def _says_the_same(text: str, data: object) -> bool:
    """Servers repeat their data as text for older clients, and wrap a plain value in an object."""
    values = [data, *data.values()] if isinstance(data, dict) and len(data) == 1 else [data]
    with suppress(ValueError, RecursionError):
        return text in values or json.loads(text) in values
    return False


async def _saved(context: TurnContext, encoded: str, media_type: str) -> str:
    """A failure is only told: the call itself has been carried out, and must not look failed."""
    name = digest(context.call, encoded) + (mimetypes.guess_extension(media_type) or ".bin")
    try:
        path = await file_records.save_result(context, name, base64.b64decode(encoded))
    except (ValueError, workspace.WorkspaceError) as error:
        return f"[A file came, and could not be saved: {error}]"
    looking = ", and vision_analyze looks at it" if media_type.startswith("image/") else ""
    return f"[A file is saved as {path}. send_file sends it{looking}.]"
