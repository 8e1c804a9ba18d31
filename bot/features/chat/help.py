"""`/help`: first what people do daily, then the other commands that the sender may use."""

from bot.app import App
from bot.commands import Call, Command
from i18n import tr, tr_noop

INTRODUCTION = tr_noop("I'm Mynah. Write to me as you would to a person; I remember what matters.")
DAILY = ("remind", "list", "remember", "search", "new")


async def show_help(call: Call[App]) -> str:
    usable = {command.name: command for command in call.app.commands.listed() if command.is_for(call.person)}
    daily = [usable.pop(name) for name in DAILY if name in usable]
    groups = {
        tr("**Every day**"): daily,
        tr("**More commands**"): [command for command in usable.values() if command.role != "admin"],
        tr("**For admins**"): [command for command in usable.values() if command.role == "admin"],
    }
    parts = ["\n".join([heading, *map(_line, commands)]) for heading, commands in groups.items() if commands]
    return "\n\n".join([tr(INTRODUCTION), *parts])


def _line(command: Command[App]) -> str:
    usage = f" `{tr(command.usage)}`" if command.usage else ""
    return f"- /{command.name}{usage}: {tr(command.description)}"
