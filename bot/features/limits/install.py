from bot.app import App
from bot.commands import FOR_ADMINS
from bot.features.limits import commands, rules
from i18n import tr_noop


def install(app: App) -> None:
    app.agent.closing_sections.append(rules.section)
    add = app.commands.add
    about = tr_noop("Show the house rules for children; admins change them")
    add(
        "rules",
        about,
        commands.house_rules,
        usage=commands.RULES_USAGE,
        role="child",
        immediate=True,
        private=True,
    )
    about = tr_noop("Allow a child more tools, or take some from anyone")
    add("tools", about, commands.tools, usage=commands.TOOLS_USAGE, **FOR_ADMINS)
    about = tr_noop("Read what a child writes, once they are told")
    add("oversight", about, commands.oversee, usage=commands.OVERSIGHT_USAGE, **FOR_ADMINS)
