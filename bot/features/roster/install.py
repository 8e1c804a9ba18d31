from functools import partial

from bot.app import App
from bot.features.roster.prompt import section


def install(app: App) -> None:
    app.agent.unstored_sections["# Where you are"] = partial(section, app)
