"""`/nickname`."""

import re

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call, bullets
from bot.errors import UserError
from bot.features.roster import service
from bot.gateway import addressing
from bot.gateway.turns import Reply
from i18n import tr, tr_noop

HOW = tr_noop(
    "Write it like `/nickname my husband = Ben`, `/nickname the kids = Mia, Leo` or `/nickname forget Gran`."
)


async def nickname(call: Call[App]) -> str | Reply:
    actor = call.principal
    if not call.argument:
        directory = await addressing.directory(call.run, actor)
        return bullets(service.listing(directory), f"{tr('You have given no nicknames here.')} {tr(HOW)}")
    text, equals, who = call.argument.replace("＝", "=").partition("=")
    if not equals and (match := re.fullmatch(r"(?is)forget\s+(.+)", text)):
        return Reply.written(lambda db: escape_markdown(service.withdraw(db, actor, match[1])))
    if not who.strip():
        raise UserError(tr(HOW))
    meant = await addressing.resolve(call.run, actor, who)
    return Reply.written(lambda db: escape_markdown(service.give(db, actor, text, meant)))
