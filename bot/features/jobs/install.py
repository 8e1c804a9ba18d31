import time
from collections.abc import Sequence
from functools import partial

from bot.app import App
from bot.features.jobs import tools
from bot.features.jobs.built_in import BUILT_IN
from bot.features.jobs.kinds import JobKinds
from bot.features.jobs.reminders.tools import reminder_tools
from bot.services import Runs, Service
from i18n import tr_noop
from memory.lazy import lazy_imports
from memory.work import jobs
from scheduler.claims import NOTICE
from scheduler.config import JobsConfig
from scheduler.jobs import JOB, REMINDER
from scheduler.timetable import Timetable

with lazy_imports():
    from bot.features.jobs.commands import manage
    from bot.features.jobs.reminders.commands import answer, remind
    from bot.features.jobs.reminders.erasure import tell_of_erasure
    from bot.features.jobs.running import run_job, send_notice

DAY = 86_400
FINISHED_KEPT = 30 * DAY


def install(app: App) -> None:
    timetable = Timetable(app.store, app.settings("jobs", JobsConfig), home_locale=app.access.home_locale)

    async def run_timetable() -> None:
        await timetable.run(app.terminal_address)

    async def remove_finished() -> None:
        await app.store.write(jobs.remove_finished, time.time() - FINISHED_KEPT)

    async def tell_readers(scopes: Sequence[int]) -> None:
        await app.store.write(tell_of_erasure, scopes, app.access.home_locale)

    app.events.erase.listen(tell_readers)
    app.provide(JobKinds, JobKinds(BUILT_IN))
    app.services += [Service(run_timetable, Runs.ALSO_IN_CHAT), Service(remove_finished, every=DAY)]
    app.events.foreign_write.listen(timetable.look_again)
    app.handlers.add(JOB, partial(run_job, app))
    app.handlers.add(REMINDER, partial(run_job, app))
    app.handlers.add(NOTICE, send_notice)
    app.agent.toolbox.add(*reminder_tools(app), *tools.job_tools(app))
    app.commands.add("remind", tr_noop("Set a reminder"), remind, usage=tr_noop("WHEN TEXT"), role="child")
    app.commands.add(
        "reminded", tr_noop("Answer a reminder"), answer, role="guest", immediate=True, hidden=True
    )
    usage = tr_noop(
        "[run|pause|resume|delete|history|done|decline ID | move|snooze|nag ID WHEN | review ID WHO"
        " | allow ID HOST]"
    )
    app.commands.add(
        "jobs",
        tr_noop("List and manage scheduled jobs"),
        manage,
        usage=usage,
        role="child",
        immediate=True,
    )
