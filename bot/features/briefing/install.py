import re
from functools import partial

from bot.app import App
from bot.commands import Call
from bot.features.briefing import service
from bot.features.briefing.config import WeatherConfig
from bot.features.briefing.service import BRIEFING, Briefing
from bot.features.briefing.tools import BriefingTools
from bot.features.jobs import service as jobs
from bot.gateway.turns import Reply
from i18n import tr, tr_noop
from memory.lazy import lazy_imports

with lazy_imports():
    from scheduler import phrases

AFTER = ("calendars", "jobs", "mail")
BEFORE_A_PLACE = re.compile(r"^(?:in|for|für|en|à|em|в) ", re.I)


async def briefing_command(call: Call[App]) -> Reply:
    app, actor = call.app, call.principal
    if jobs.is_off(call.argument):
        return Reply.written(lambda db: jobs.unsubscribe(db, app, actor, BRIEFING))
    dialogue = jobs.dialogue_in(call)
    words = "" if call.argument.lower() == "now" else call.argument
    if words and phrases.has_time(words):
        found = await dialogue.when(partial(phrases.find_routine, words))
        place = BEFORE_A_PLACE.sub("", found.rest.strip(" ,"))
        return Reply.written(await service.subscription(app, actor, call.lane, found, place))
    standing = await app.store.read(jobs.subscription, actor, BRIEFING)
    place = BEFORE_A_PLACE.sub("", words) or (standing.text if standing else "")
    reply = await Briefing(app, actor, await dialogue.known_zone(), place).reply()
    if not standing:
        reply.text += f"\n\n{tr('For this every morning: `/briefing daily 7:00 TOWN`')}"
    return reply


def install(app: App) -> None:
    app.settings("weather", WeatherConfig)
    app.get(jobs.JobKinds).add(BRIEFING)
    app.agent.toolbox.add(*BriefingTools(app).all())
    description = tr_noop("Your day at a glance, now or every morning")
    app.commands.add(
        "briefing", description, briefing_command, usage=tr_noop("[daily 7:00] [TOWN] | off"), overtakes=True
    )
