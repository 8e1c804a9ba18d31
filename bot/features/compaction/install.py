from functools import partial

from bot.app import App
from bot.features.compaction.engine import COMPACTION, Summariser
from i18n import tr_noop
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.compaction.commands import compact, show_context


def install(app: App) -> None:
    app.agent.compactor = engine = Summariser(app.store, app.models, app.agent.hooks)
    app.agent.hooks.add("agent_end", engine.queue)
    app.handlers.add(COMPACTION, engine.run_queued)
    app.commands.add(
        "compact", tr_noop("Summarise the older messages now"), partial(compact, engine), in_order=True
    )
    app.commands.add("context", tr_noop("Show what fills the prompt"), show_context, immediate=True)
