import re

from adapters.markdown import escape_markdown
from bot.app import App
from bot.commands import Call
from bot.features.hub.service import Hub
from i18n import tr, tr_noop

USAGE = tr_noop("publish skill NAME | publish fact NUMBER | withdraw ID")


async def run(hub: Hub, call: Call[App]) -> str:
    match call.argument.lower().replace("#", "").split():
        case ["publish", "skill", name]:
            return escape_markdown(await hub.publish_skill(call.principal, name))
        case ["publish", "fact", number] if re.fullmatch("[0-9]{1,18}", number):
            return escape_markdown(await hub.publish_fact(call.principal, int(number)))
        case ["withdraw", number] if re.fullmatch("[0-9]{1,18}", number):
            return await hub.withdraw(call.principal, int(number))
    return tr("Write /hub `{usage}`.", usage=tr(USAGE))
