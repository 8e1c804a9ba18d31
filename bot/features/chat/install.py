"""Declares the commands that every chat has."""

from bot.app import App
from i18n import tr_noop
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.chat.commands import list_sessions, new_session, queue, resume, retry, stop, undo
    from bot.features.chat.help import show_help


def install(app: App) -> None:
    add = app.commands.add
    add("help", tr_noop("List the commands"), show_help, role="guest", immediate=True)
    add("start", tr_noop("Say hello"), show_help, role="guest", immediate=True, hidden=True)
    add(
        "new",
        tr_noop("Start a new session; nothing is deleted"),
        new_session,
        role="child",
        in_order=True,
    )
    add("stop", tr_noop("Stop the running turn"), stop, role="guest", immediate=True)
    add("undo", tr_noop("Take back the last exchange"), undo, role="guest", in_order=True)
    add("retry", tr_noop("Answer your last message again"), retry, role="guest", in_order=True)
    add("sessions", tr_noop("List this chat's sessions"), list_sessions, role="guest")
    add(
        "resume",
        tr_noop("Go back to an earlier session"),
        resume,
        usage=tr_noop("[NUMBER]"),
        role="child",
        in_order=True,
    )
    add(
        "queue",
        tr_noop("Choose what a message does while I work"),
        queue,
        usage="[steer|queue|interrupt]",
        immediate=True,
    )
