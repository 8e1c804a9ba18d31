"""`/app` and `/invite`."""

import asyncio
import secrets

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call
from bot.features.app import devices, links
from bot.gateway.turns import Reply
from i18n import tr
from memory.chats import files
from memory.people import ROLES, role_name


async def sign_in(call: Call[App]) -> Reply:
    base = links.require_url(call.app.config)
    code = await call.run.step(devices.offer, call.principal)
    lead = tr(
        "Open this link, or scan the code, to sign in to the app. It works once, within {minutes} minutes. "
        "Whoever uses it is signed in as you, so do not pass it on.",
        minutes=devices.CODE_SECONDS // 60,
    )
    return await _with_link(call, lead, links.link(base, code))


async def invite(call: Call[App]) -> Reply:
    base = links.require_url(call.app.config)
    name, _, last = call.argument.rpartition(" ")
    role = next((one for one in ROLES if name and last.casefold() in (one, role_name(one).casefold())), None)
    name = name if role else call.argument
    code = await call.run.step(devices.invite, call.principal, call.app.access, name, role or "member")
    lead = tr(
        "Give {name} this link, or let them scan the code. It works once, within a day.",
        name=escape_markdown(name),
    )
    return await _with_link(call, lead, links.link(base, code))


async def _with_link(call: Call[App], lead: str, link: str) -> Reply:
    from agent import workspace

    home, scope = call.app.home, call.principal.id
    folder = home / "files" / str(scope) / str(scope) / secrets.token_hex(8)

    def draw() -> None:
        folder.mkdir(parents=True)
        workspace.write_bytes(folder, "sign-in.png", links.qr_code(link), within_share=False)

    path = str((folder / "sign-in.png").relative_to(home))
    if not call.room:  # a record would put it among the room's files
        await call.run.step(files.add, call.run.turn, "sent", [path])
    await asyncio.to_thread(draw)
    return Reply("\n\n".join(filter(None, [lead, f"<{link}>", links.caveat(link)])), file=path)
