import shutil

from bot.app import App
from bot.errors import ConfigError
from bot.extras import require
from bot.features.external_memory.config import ExternalMemoryConfig
from bot.features.external_memory.service import ExternalMemory
from bot.services import Runs, Service

AFTER = ("search",)  # its recall caches the message's vector, which mem0 then reuses


def install(app: App) -> None:
    config = app.settings("external_memory", ExternalMemoryConfig)
    service = ExternalMemory(app, config)
    app.events.erase.listen(service.erase)  # a provider that was switched off may still have banks
    if config.provider == "none":
        return
    from bot.features.external_memory.recall import Recall
    from bot.features.external_memory.sync import QUIET_SECONDS, SYNC, Sync

    where = f"{app.config.path}: external_memory.provider"
    if config.provider == "mem0" and not app.searcher.embedder:
        raise ConfigError(f'{where}: mem0 needs an embedder, and [memory] has embedder = "none"')
    if config.provider == "byterover" and not shutil.which("brv"):
        raise ConfigError(f"{where}: byterover needs its `brv` program: npm install -g byterover-cli")
    if config.provider not in ("byterover", "retaindb"):
        require(config.provider, where)
    sync = Sync(app, service, config.provider)
    app.agent.recallers.append(Recall(app, service, config).notes_for)
    app.agent.hooks.add("agent_end", sync.note_turn)
    app.handlers.add(SYNC, sync.run)
    app.services.append(Service(sync.retry_and_end_sessions, Runs.ALSO_IN_CHAT, QUIET_SECONDS))
    app.events.close.listen(service.close)
