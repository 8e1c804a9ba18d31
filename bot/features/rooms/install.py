from bot.app import App
from bot.features.rooms import commands
from bot.features.rooms.tools import read_room_tool
from i18n import tr_noop


def install(app: App) -> None:
    app.agent.toolbox.add(read_room_tool(app))
    app.commands.add(
        "room",
        tr_noop("Show or change a room's settings"),
        commands.room,
        role="admin",
        immediate=True,
        usage=commands.USAGE,
        hint="recording on keeps all of a group's talk",
    )
