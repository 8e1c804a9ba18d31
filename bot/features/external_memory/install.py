import shutil
from collections.abc import Sequence

from bot.app import App
from bot.errors import ConfigError
from bot.extras import require
from bot.features.external_memory.config import ExternalMemoryConfig
from bot.services import Runs, Service

AFTER = ("search",)  # whose recall leaves the message's vector in the cache


def install(app: App) -> None:
    config = app.settings("external_memory", ExternalMemoryConfig)

    async def erase_leftovers(scopes: Sequence[int]) -> None:
        from bot.features.external_memory.service import ExternalMemory

        await ExternalMemory(app, config).erase(scopes)

    if config.provider == "none":
        app.events.erase.listen(erase_leftovers)
        return
    from bot.features.external_memory.recall import Recall
    from bot.features.external_memory.service import ExternalMemory
    from bot.features.external_memory.sync import KIND, QUIET_SECONDS, Sync

    where = f"{app.config.path}: external_memory.provider"
    if config.provider == "mem0" and not app.searcher.embedder:
        raise ConfigError(f'{where}: mem0 needs an embedder, and [memory] has embedder = "none"')
    if config.provider == "byterover" and not shutil.which("brv"):
        raise ConfigError(f"{where}: byterover needs its `brv` program: npm install -g byterover-cli")
    if config.provider not in ("byterover", "retaindb"):
        require(config.provider, where)
    service = ExternalMemory(app, config)
    sync = Sync(service)
    app.agent.recallers.append(Recall(service).notes_for)
    app.agent.hooks.add("agent_end", sync.note_turn)
    app.handlers[KIND] = sync.run
    app.services.append(Service(sync.keep_up, Runs.ALSO_IN_CHAT, QUIET_SECONDS))
    app.events.erase.listen(service.erase)
    app.events.close.listen(service.close)
