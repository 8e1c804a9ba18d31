"""`/why`."""

import time
from typing import TYPE_CHECKING

from bot.app import App
from bot.commands import FOR_ADMINS, Call, bullets
from i18n import tr, tr_noop
from scheduler.zones import span_in_words

if TYPE_CHECKING:
    from bot.features.why.service import Explanation

SHOWN = 10


async def explain(call: Call[App]) -> str:
    from bot.features.why import service

    app = call.app
    faults = app.channels.faults(app.config.channels)
    wanted = call.argument or ("" if call.envelope.direct else str(call.envelope.address))
    found = await app.store.read(service.explain, app.access, faults, wanted, SHOWN, call.run.turn.id)
    lines = list(map(_line, found))
    lines = (lines or [tr(service.NOTHING), tr(service.IN_GROUPS)]) + service.obstacles(faults)
    return bullets(lines)


def _line(one: "Explanation") -> str:
    age = tr("{span} ago", span=span_in_words(max(1, int(time.time() - one.time))))
    place = tr("{sender} at {address}", sender=one.sender, address=one.address) if one.sender else one.address
    return f"#{one.turn}, {age}, {place}: {one.explanation}"


def install(app: App) -> None:
    usage = tr_noop("[PERSON|ADDRESS|CHANNEL|TURN]")
    app.commands.add(
        "why", tr_noop("Explain what became of recent messages"), explain, usage=usage, **FOR_ADMINS
    )
