"""The switch for a device's notifications."""

from typing import cast

from aiohttp import web

from bot.features.app.service import Addon, Visit
from bot.features.push import service
from bot.features.push.channel import PushChannel
from bot.features.push.protocol import PushClient
from bot.features.push.tables import Subscription
from bot.web.api.requests import json_response
from i18n import tr

addon = Addon(
    scripts=["push.js"],
    worker_scripts=["worker.js"],
    slots={"devices": "push/switch.html", "chat-header": "push/bell.html"},
)


def _client(visit: Visit) -> PushClient:
    return cast(PushChannel, visit.app.channel(service.CHANNEL)).client


@addon.get("/push")
async def state(visit: Visit) -> web.Response:
    is_on = await visit.read(service.is_subscribed, visit.device.id)
    return json_response({"key": _client(visit).public_key, "on": is_on})


@addon.post("/push/on")
async def turn_on(visit: Visit) -> web.Response:
    endpoint, p256dh, auth = map(visit.text, ("endpoint", "p256dh", "auth"))
    subscription = Subscription(
        scope=visit.actor.id, device=visit.device.id, endpoint=endpoint, p256dh=p256dh, auth=auth
    )
    await _client(visit).check(subscription)
    await visit.perform(service.subscribe, subscription)
    return visit.done(tr("Notifications are on for this device."))


@addon.post("/push/off")
async def turn_off(visit: Visit) -> web.Response:
    await visit.perform(service.unsubscribe, visit.device.id)
    return visit.done(tr("Notifications are off for this device."))


@addon.post("/push/seen")
async def seen(visit: Visit) -> web.Response:
    await visit.perform(service.note_seen, visit.number("post"))
    return visit.done()
