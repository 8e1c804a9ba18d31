"""The `vision_analyze` tool."""

import asyncio
from pathlib import Path

from msgspec.structs import replace

from agent import workspace
from agent.context import TurnContext
from agent.models.types import Completed, Message, ModelError, Request
from agent.shares import downloads
from agent.tools.base import ToolError, tool
from bot.features.media.config import MediaError

IMAGE_LIMIT = 50 * 2**20
SYSTEM = "Answer the question about the image, exactly and briefly. If you cannot see an image, say so."


def save_image(content: bytes, folder: Path) -> Path:
    """Call it in a thread, which also keeps Pillow's slow import off the event loop."""
    from bot.features.media.images import save_for_model

    return save_for_model(content, folder)


def save_pages(content: bytes, folder: Path, most: int) -> list[Path]:
    """Like `save_image`, for a picture that may be a scanner's TIFF of several pages."""
    from bot.features.media.images import count_pages, save_for_model

    if (pages := count_pages(content)) > max(1, most):
        raise MediaError("it has more pages than I can look at in one go; send fewer")
    saved: list[Path] = []
    try:
        saved.extend(save_for_model(content, folder, page) for page in range(pages))
    except BaseException:
        for path in saved:  # nothing leads to them yet, so no erasure would
            path.unlink()
        raise
    return saved


@tool("read", role="child", rare=True, untrusted=True)
async def vision_analyze(context: TurnContext, path: str, question: str) -> str:
    """Look at an image file in the workspace, and answer a question about it."""
    try:
        async with downloads.memory_for(context.audience.scope, IMAGE_LIMIT):
            image = await asyncio.to_thread(
                lambda: save_image(workspace.read_bytes(context.workspace, path, IMAGE_LIMIT), context.files)
            )
    except MediaError as error:
        raise ToolError(f"{path} cannot be shown: {error}.") from None
    request = Request(system=SYSTEM, messages=[Message("user", question, [image])], model=context.model)
    try:
        events = [e async for e in context.models.stream(request, replace(context.spender, purpose="vision"))]
    except ModelError as error:
        raise ToolError(str(error)) from None
    finally:
        image.unlink(missing_ok=True)
    return next(event.message.text for event in events if isinstance(event, Completed))
