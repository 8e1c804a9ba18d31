"""The tools for the briefing and the weather."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from agent.context import TurnContext
from agent.tools.base import Result, Tool, ToolError
from bot.app import App
from bot.features.briefing import service
from bot.features.briefing.config import WeatherConfig
from bot.features.jobs import service as jobs
from bot.gateway.chat import actor_of
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.briefing import weather
    from scheduler import phrases

BRIEFING_CUE = (
    r"brief|every morning|each morning|jeden morgen|cada mañana|las mañanas|chaque matin|les matins"
    r"|toda manhã|as manhãs|каждое утро|сводк|简报|早报|每天早|毎朝|ブリーフ"
)
WEATHER_CUE = (
    r"weather|forecast|\brain|\bsnow|umbrella|wetter|\bregn|tiempo|llov|llue|clima|météo|pleu[tv]|previsão"
    r"|chov|погод|дожд|天气|下雨|天気|傘"
)
MOST_DAYS = 14


@dataclass
class BriefingTools:
    _app: App

    def all(self) -> Sequence[Tool]:
        return (
            Tool(self.set_briefing, "write", rare=True, cue=BRIEFING_CUE, resumable=True, delegable=False),
            Tool(self.get_weather, "read", rare=True, cue=WEATHER_CUE, when=_may_use_the_web),
        )

    async def set_briefing(self, context: TurnContext, when: str, place: str = "") -> Result:
        """Send this chat a regular briefing: weather, calendar, reminders, lists and unread mail.
        when: as in "weekdays 7:00", or "off". place: a town, for the weather.
        """
        if context.scheduled:
            raise ToolError("A scheduled run cannot add jobs.")
        app, actor = self._app, await actor_of(context)
        if jobs.is_off(when):
            return Result(await context.step(jobs.unsubscribe, app, actor, service.BRIEFING), confirms=True)
        found = await jobs.Dialogue.of(context).when(partial(phrases.find_routine, when))
        saving = await service.subscription(app, actor, context.turn.address, found, place)
        return Result(await context.step(saving), confirms=True)

    async def get_weather(self, context: TurnContext, place: str, days: int = 3) -> str:
        """The daily forecast for a town, such as "Springfield, Illinois", from today."""
        config = self._app.settings("weather", WeatherConfig)
        found = await weather.find_place(config, place)
        lines = await weather.forecast(config, found, min(max(days, 1), MOST_DAYS))
        heading = f"{found.full_name}, by {weather.CREDIT}:"
        return "\n".join([heading, *(f"{day:%a %Y-%m-%d}: {line}" for day, line in lines.items())])


def _may_use_the_web(context: TurnContext) -> bool:
    return context.person.may_use("member", "web_extract")
