"""Declares the commands that every chat has."""

from bot.app import App
from bot.features.chat import commands
from bot.features.chat.help import show_help


def install(app: App) -> None:
    add = app.commands.add
    add("help", "List the commands", show_help, role="guest", immediate=True)
    add("start", "Say hello", show_help, role="guest", immediate=True, hidden=True)
    add("new", "Start a new session; nothing is deleted", commands.new_session, role="child", in_order=True)
    add("stop", "Stop the running turn", commands.stop, role="guest", immediate=True)
    add("undo", "Take back the last exchange", commands.undo, role="guest", in_order=True)
    add("retry", "Answer your last message again", commands.retry, role="guest", in_order=True)
    add("sessions", "List this chat's sessions", commands.list_sessions, role="guest")
    add(
        "resume",
        "Go back to an earlier session",
        commands.resume,
        usage="[NUMBER]",
        role="child",
        in_order=True,
    )
    modes = f"[{'|'.join(commands.BUSY_MODES)}]"
    add("queue", "Choose what a message does while I work", commands.queue, usage=modes, immediate=True)
