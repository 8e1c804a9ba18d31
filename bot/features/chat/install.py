"""Declares the commands that every chat has."""

from bot.app import App
from bot.features.chat import commands
from bot.features.chat.help import show_help
from i18n import tr_noop


def install(app: App) -> None:
    add = app.commands.add
    add("help", tr_noop("List the commands"), show_help, role="guest", immediate=True)
    add("start", tr_noop("Say hello"), show_help, role="guest", immediate=True, hidden=True)
    add(
        "new",
        tr_noop("Start a new session; nothing is deleted"),
        commands.new_session,
        role="child",
        in_order=True,
    )
    add("stop", tr_noop("Stop the running turn"), commands.stop, role="guest", immediate=True)
    add("undo", tr_noop("Take back the last exchange"), commands.undo, role="guest", in_order=True)
    add("retry", tr_noop("Answer your last message again"), commands.retry, role="guest", in_order=True)
    add("sessions", tr_noop("List this chat's sessions"), commands.list_sessions, role="guest")
    add(
        "resume",
        tr_noop("Go back to an earlier session"),
        commands.resume,
        usage=tr_noop("[NUMBER]"),
        role="child",
        in_order=True,
    )
    modes = f"[{'|'.join(commands.BUSY_MODES)}]"
    add(
        "queue",
        tr_noop("Choose what a message does while I work"),
        commands.queue,
        usage=modes,
        immediate=True,
    )
