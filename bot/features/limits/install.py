from bot.app import App
from bot.commands import FOR_ADMINS
from bot.features.limits import rules
from i18n import tr_noop
from memory.lazy import lazy_imports

with lazy_imports():
    from bot.features.limits.commands import house_rules, oversee, tools


def install(app: App) -> None:
    app.agent.closing_sections.append(rules.section)
    add = app.commands.add
    about = tr_noop("Show the house rules for children; admins change them")
    add(
        "rules",
        about,
        house_rules,
        usage=tr_noop("[add TEXT|remove NUMBER]"),
        role="child",
        immediate=True,
        private=True,
    )
    about = tr_noop("Allow a child more tools, or take some from anyone")
    add("tools", about, tools, usage=tr_noop("PERSON [allow NAMES|deny NAMES|reset]"), **FOR_ADMINS)
    about = tr_noop("Read what a child writes, once they are told")
    add("oversight", about, oversee, usage=tr_noop("PERSON [on|off|read [PAGE]]"), **FOR_ADMINS)
