from functools import partial

from bot.app import App
from bot.features.sharing.tools import sharing_tools
from bot.features.skills.service import Library
from i18n import tr_noop
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.sharing.commands import share, unshare

AFTER = ("skills",)


def install(app: App) -> None:
    app.agent.toolbox.add(*sharing_tools(app.get(Library)))
    add = partial(app.commands.add, role="member")
    usage = tr_noop("FACT or NUMBER or skill NAME [with ROOM]")
    add(
        "share",
        tr_noop("Share a fact or a skill with every member, or a room"),
        share,
        usage=usage,
        hint="FACT",
    )
    add(
        "unshare",
        tr_noop("List what you have shared, or withdraw it"),
        unshare,
        role="child",
        usage=tr_noop("[NUMBER or WORDS or skill NAME]"),
    )
