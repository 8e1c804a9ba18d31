from bot.app import App
from bot.features.roster.prompt import Roster
from bot.features.roster.tools import nickname_tool
from i18n import tr_noop
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.roster.commands import nickname


def install(app: App) -> None:
    app.agent.unstored_sections["# Where you are"] = Roster(app).section
    app.agent.toolbox.add(nickname_tool(app))
    app.commands.add(
        "nickname",
        tr_noop("Say what you call somebody"),
        nickname,
        usage=tr_noop("[NICKNAME = PEOPLE|forget NICKNAME]"),
        role="child",
    )
