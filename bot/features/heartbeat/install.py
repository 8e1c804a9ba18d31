from bot.app import App
from bot.features.heartbeat.checklist import CHECK
from bot.features.heartbeat.rounds import Heartbeat
from bot.features.jobs.service import JobKinds
from bot.services import Service
from i18n import tr_noop
from memory.lazy import lazy_imports
from scheduler.config import HeartbeatConfig

with lazy_imports():
    from bot.features.heartbeat.commands import heartbeat_command

AFTER = ("jobs",)


def install(app: App) -> None:
    config = app.settings("heartbeat", HeartbeatConfig)
    app.get(JobKinds).add(CHECK)
    app.models.permit(config.model)
    app.services.append(Service(Heartbeat(app, config).beat, every=config.seconds))
    usage = tr_noop("[add CHECK|remove ID|quiet 22:00-07:00]")
    app.commands.add(
        "heartbeat", tr_noop("Show or add checks that alert you"), heartbeat_command, usage=usage
    )
