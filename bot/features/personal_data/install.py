"""`/export` and `/erase`."""

import asyncio

from bot.app import App
from bot.commands import Call, bullets
from bot.errors import UserError
from bot.gateway.turns import Reply
from i18n import tr, tr_noop

CONFIRM_SECONDS = 600
WARNING = tr_noop(
    "This erases all that I have about you, on all your linked accounts: messages (in rooms "
    "too), memory, skills, jobs and files. It cannot be undone. /export gives you a copy "
    "first."
)


async def export(call: Call[App]) -> Reply:
    from bot.features.personal_data import service

    target = await asyncio.to_thread(service.export_path, call.app.home, call.principal.id)
    await service.export(call.app, call.principal, call.person, target)
    return Reply(tr("Here is all that I have stored about you."), file=str(target.relative_to(call.app.home)))


async def erase(call: Call[App]) -> Reply:
    from bot.features.personal_data import service

    # The button names its person and its time, so that nobody else's press and no old one can count.
    me = call.principal.id
    now = call.run.turn.received
    match call.argument.split():
        case ["confirm", person, asked] if person == str(me) and asked.isdecimal():
            if not 0 <= now - int(asked) < CONFIRM_SECONDS:
                raise UserError(
                    tr("That confirmation has expired, so nothing was erased. Send /erase again.")
                )
        case _:
            return Reply(
                tr(WARNING),
                buttons=[(tr("Erase everything"), f"/erase confirm {me} {int(now)}")],
            )
    staying = await service.erase(call.app, call.principal, call.person, call.run.turn.id)
    return Reply(f"{tr(service.ERASED)}\n\n{bullets(staying)}")


def install(app: App) -> None:
    add = app.commands.add
    add("export", tr_noop("Get a copy of all that is stored about you"), export, role=None, private=True)
    add(
        "erase", tr_noop("Erase all that is stored about you"), erase, role=None, private=True, immediate=True
    )
