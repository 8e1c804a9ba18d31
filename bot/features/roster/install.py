from functools import partial

from bot.app import App
from bot.features.roster.prompt import section


def install(app: App) -> None:
    app.agent.unstored_sections.append(partial(section, app))
