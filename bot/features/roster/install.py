from bot.app import App
from bot.features.roster.commands import nickname
from bot.features.roster.prompt import Roster
from bot.features.roster.tools import nickname_tool
from i18n import tr_noop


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
