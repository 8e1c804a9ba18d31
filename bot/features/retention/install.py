import time

from msgspec import Struct

from bot.app import App
from bot.services import Runs, Service

DAY = 86400


class RetentionConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    days: int = 0  # delete messages and their files once they are this old; 0 keeps everything

    def __post_init__(self) -> None:
        if not 0 <= self.days <= 36500:
            raise ValueError("days must be from 1 to 36500, or 0 to keep everything")


def install(app: App) -> None:
    if days := app.settings("retention", RetentionConfig).days:
        from bot.features.retention.service import expire  # most homes keep everything, and need not load it

        app.services.append(
            Service(lambda: expire(app, (time.time() // DAY - days) * DAY), Runs.ALSO_IN_CHAT, every=3600)
        )
