from bot.app import App
from bot.features.calendars.changing import ChangingTools
from bot.features.calendars.connector import CalendarConnector
from bot.features.calendars.reminding import Reminders
from bot.features.calendars.service import Calendars
from bot.features.calendars.tools import CalendarTools
from bot.features.connections.service import Connections
from bot.features.jobs.service import JobKinds
from i18n import tr_noop
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.calendars.commands import calendar

AFTER = ("connections", "jobs")


def install(app: App) -> None:
    connections = app.get(Connections)
    calendars = Calendars(connections, app.store)
    reminders = Reminders(calendars)
    app.provide(Calendars, calendars)
    connections.add(CalendarConnector(connections, lambda: calendars.sources))
    app.get(JobKinds).add(reminders.kind)
    app.agent.toolbox.add(*CalendarTools(app, calendars).all(), *ChangingTools(app, calendars).all())
    app.events.erase.listen(reminders.forget)
    app.events.close.listen(calendars.close)
    app.commands.add(
        "calendar",
        tr_noop("Show your calendar"),
        calendar,
        usage=tr_noop("[DAY | remind 15m|off | busy on|off | default NAME]"),
        overtakes=True,
    )
