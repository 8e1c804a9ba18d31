from bot.app import App
from bot.features.jobs.service import every_night
from bot.features.lists.tools import ListTools
from i18n import tr_noop
from memory.lazy import lazy_imports
from scheduler import nightly

with lazy_imports():
    from bot.features.lists.checking import check_todos
    from bot.features.lists.commands import manage


def install(app: App) -> None:
    every_night(app, nightly.queue_todo_checks)
    app.handlers.add(nightly.TODO_CHECK, lambda run, _: check_todos(app, run))
    app.agent.toolbox.add(*ListTools(app).all())
    app.commands.add(
        "list",
        tr_noop("Show or change lists"),
        manage,
        role=None,
        usage=tr_noop("[NAME] [add|done|undo ITEM]"),
        overtakes=True,
    )
