"""`/why`."""

import time

from bot.app import App
from bot.commands import FOR_ADMINS, Call, bullets
from scheduler.zones import span_in_words

SHOWN = 10


async def explain(call: Call[App]) -> str:
    from bot.features.why import service

    app = call.app
    faults = app.channels.faults(app.config.channels)
    wanted = call.argument or ("" if call.envelope.direct else str(call.envelope.address))
    found = await app.store.read(service.explain, app.access, faults, wanted, SHOWN, call.run.turn.id)
    lines = [
        f"#{one.turn}, {span_in_words(max(1, int(time.time() - one.time)))} ago, "
        f"{f'{one.sender} at ' if one.sender else ''}{one.address}: {one.explanation}"
        for one in found
    ]
    lines = (lines or [service.NOTHING, service.IN_GROUPS]) + service.obstacles(faults)
    return bullets(lines)


def install(app: App) -> None:
    usage = "[PERSON|ADDRESS|CHANNEL|TURN]"
    app.commands.add("why", "Explain what became of recent messages", explain, usage=usage, **FOR_ADMINS)
