from functools import partial

from bot.app import App
from bot.features.push.channel import PushChannel
from bot.features.push.service import notify
from bot.web.intake import Companions


def install(app: App) -> None:
    companions = Companions.of(app)
    companions.on_post.append(notify)
    companions.channels.append(partial(PushChannel, app))
