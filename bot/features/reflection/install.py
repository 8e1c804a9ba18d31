from functools import partial

from bot.app import App
from bot.commands import Call
from bot.features.jobs.service import every_night
from i18n import tr, tr_noop
from memory.knowledge import reflections
from memory.lazy import lazy_imports
from scheduler import nightly
from scheduler.config import ReflectionConfig

with lazy_imports():
    from bot.features.reflection import lessons
    from bot.features.reflection.reflecting import record_failure, reflect


async def reflection_command(call: Call[App]) -> str:
    latest = await call.app.store.read(reflections.listed, call.audience)
    if not latest:
        return tr("There is no report: I write one in the night after a tool of mine has failed here.")
    night = [found.report for found in reversed(latest) if found.time == latest[0].time]
    return "\n".join([tr(lessons.HEADING), "", *night])


def install(app: App) -> None:
    if app.settings("reflection", ReflectionConfig).failures:
        app.agent.hooks.add("after_tool_call", partial(record_failure, app))
    every_night(app, nightly.queue_reflections)
    app.handlers.add(nightly.REFLECTION, lambda run, _: reflect(app, run))
    description = tr_noop("Show what I last learned from my failures")
    app.commands.add("reflection", description, reflection_command, immediate=True)
