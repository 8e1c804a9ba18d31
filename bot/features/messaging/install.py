"""Tools that reach people: asking the sender, and sending text or files."""

import asyncio

from adapters.markdown import escape_markdown
from agent import file_records
from agent.context import TurnContext
from agent.shares import downloads
from agent.tools.base import Result, ToolError, tool
from bot.app import App
from bot.names import Unclear
from i18n import tr
from memory.chats.questions import Question
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.roster import service as roster

FILE_LIMIT = 50 * 2**20
MOST_OPTIONS = 5


@tool("ask", role="guest", rare=True)
async def clarify(context: TurnContext, question: str, options: list[str] | None = None) -> str:
    """Ask the user and wait. Up to 5 options become buttons."""
    if len(options or ()) > MOST_OPTIONS:
        raise ToolError(f"Give at most {MOST_OPTIONS} options.")
    if context.spender.job:
        return "Nobody is there in a scheduled run. Make a safe assumption, and say in your reply which."
    answer = await context.chat.ask(Question(key=context.call, text=question, options=options or []))
    return "No answer came. Make a safe assumption, or stop." if answer is None else f"The answer: {answer}"


@tool("send", role="child", everyday=True, resumable=True)
async def send_message(context: TurnContext, text: str, to: str = "") -> Result:
    """Pass a message on to another person or a group now. to: as the user said."""
    if context.small_model and not to:
        raise ToolError("Nothing was sent. Whom is the message for?")
    try:
        name = await context.chat.send(text, to=to, call=context.call)
    except Unclear as unclear:
        to = await roster.clarify(context, to, unclear)
        name = await context.chat.send(text, to=to, call=context.call)
    if not name:
        return Result("Queued for delivery.")
    return Result(tr("✅ On its way to {name}: {text}", name=escape_markdown(name), text=text), confirms=True)


@tool("send", resumable=True)
async def send_file(context: TurnContext, path: str, caption: str = "", to: str = "") -> str:
    """Send a workspace file here, or to someone."""
    async with downloads.memory_for(context.audience.scope, FILE_LIMIT):
        copy = await asyncio.to_thread(file_records.snapshot, context, path, FILE_LIMIT)
    await context.chat.send(caption, file=copy, to=to, call=context.call)
    return "Queued for delivery."


def install(app: App) -> None:
    app.agent.toolbox.add(clarify, send_message, send_file)
