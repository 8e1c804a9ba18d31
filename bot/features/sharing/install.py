from functools import partial

from bot.app import App
from bot.features.sharing.commands import share, unshare
from bot.features.sharing.tools import sharing_tools
from bot.features.skills.service import Library

AFTER = ("skills",)


def install(app: App) -> None:
    app.agent.toolbox.add(*sharing_tools(app.get(Library)))
    add = partial(app.commands.add, role="member")
    usage = "FACT or NUMBER or skill NAME [with ROOM]"
    add("share", "Share a fact or a skill with every member, or a room", share, usage=usage, hint="FACT")
    add(
        "unshare",
        "List what you have shared, or withdraw it",
        unshare,
        role="child",
        usage="[NUMBER or WORDS or skill NAME]",
    )
