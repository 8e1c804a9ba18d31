from bot.app import App
from bot.features.rooms.tools import read_room_tool
from i18n import tr_noop
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.rooms.commands import room


def install(app: App) -> None:
    app.agent.toolbox.add(read_room_tool(app))
    app.commands.add(
        "room",
        tr_noop("Show or change a room's settings"),
        room,
        role="admin",
        immediate=True,
        usage=tr_noop("[allow|deny|mention on/off|shared on/off|recording on/off] [ADDRESS]"),
        hint="recording on keeps all of a group's talk",
    )
