"""`/why`."""

import time

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call

SHOWN = 10


async def explain(call: Call[App]) -> str:
    from bot.features.why import service
    from scheduler.zones import span_in_words

    app = call.app
    faults = {name: link.fault for name, link in app.channels.items() if name in app.config.channels}
    wanted = call.argument or ("" if call.envelope.direct else str(call.envelope.address))
    found = await app.store.read(service.explain, app.access, faults, wanted, SHOWN, call.run.turn.id)
    lines = [
        f"#{one.turn}, {span_in_words(max(1, int(time.time() - one.time)))} ago, "
        f"{f'{one.sender} at ' if one.sender else ''}{one.address}: {one.explanation}"
        for one in found
    ]
    lines = (lines or [service.NOTHING, service.IN_GROUPS]) + service.obstacles(faults)
    return "\n".join(f"- {escape_markdown(line)}" for line in lines)


def install(app: App) -> None:
    app.commands.add(
        "why",
        "Explain what became of recent messages",
        explain,
        usage="[PERSON|ADDRESS|CHANNEL|TURN]",
        role="admin",
        immediate=True,
        private=True,
    )
