"""The commands that every chat has: help, a new session, and stop."""

from sqlalchemy import Connection

from bot.app import App
from bot.commands import Call
from bot.features.chat import history
from bot.gateway.turns import Reply
from memory import inbox, sessions

INTRODUCTION = "I'm Mynah. Write to me as you would to a person; I remember what matters. Commands:"


async def show_help(call: Call[App]) -> str:
    usable = [c for c in call.app.commands.listed() if c.role is None or call.person.is_at_least(c.role)]
    lines = (f"- /{c.name}{f' `{c.usage}`' if c.usage else ''}: {c.description}" for c in usable)
    return "\n".join([INTRODUCTION, "", *lines])


async def new_session(call: Call[App]) -> Reply:
    def start(db: Connection) -> None:
        previous = sessions.find_current(db, call.audience.scope, call.lane)
        sessions.start(db, call.audience.scope, call.lane, settings=previous.settings if previous else None)

    return Reply("This is a new session. The earlier one is kept, and can still be searched.", store=start)


async def stop(call: Call[App]) -> str:
    """Ends the sender's own turns here, waiting ones included; an admin's ends everyone's."""
    everyones = call.person.is_at_least("admin")

    def end(db: Connection) -> tuple[int, int]:
        here = [turn for turn in inbox.in_lane(db, call.lane) if turn.id < call.run.turn.id]
        theirs = [turn for turn in here if everyones or turn.author == call.person.account.scope]
        for turn in theirs:
            inbox.stop(db, turn, "/stop")
        return len(theirs), len(here)

    stopped, found = await call.run.step(end)
    if found and not stopped:
        return "Only its sender or an admin can stop that turn."
    others = sum(await call.app.events.stop.emit(call.lane)) if call.person.is_at_least("member") else 0
    if stopped > 1:
        return f"Stopped, and {stopped - 1} waiting message(s) will not be answered."
    return "Stopped." if stopped or others else "Nothing is running."


def install(app: App) -> None:
    history.install(app)
    add = app.commands.add
    add("help", "List the commands", show_help, role="guest", immediate=True)
    add("start", "Say hello", show_help, role="guest", immediate=True, hidden=True)
    add("new", "Start a new session; nothing is deleted", new_session, in_order=True)
    add("stop", "Stop the running turn", stop, role="guest", immediate=True)
